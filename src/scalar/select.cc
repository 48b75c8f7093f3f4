#include "scalar/select.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/interrupt.h"
#include "filter/evaluator.h"
#include "filter/predicate.h"
#include "scalar/reader.h"
#include "table/scan.h"

namespace pilum {
namespace {

// Reading one scattered row costs about as much as this many index entries.
constexpr int64_t kIndexEntriesPerRow = 16;
// Below this many entries, an index is cheaper than even starting a scan.
constexpr int64_t kFewIndexEntries = 8192;
constexpr size_t kMaxPendingMatches = size_t{1} << 20;

Result<RowSet> EvaluateRows(const Snapshot& snapshot, const Evaluator& evaluator,
                            const RowSet& rows, ScanRowsMode mode) {
  std::vector<std::string> columns = evaluator.columns();
  std::erase(columns, kRowIdColumn);
  ARROW_ASSIGN_OR_RAISE(auto reader,
                        ScanRows(snapshot, rows, {.columns = columns, .with_row_id = true}, mode));
  RowSet matches;
  std::vector<RowId> pending;
  while (true) {
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    ARROW_ASSIGN_OR_RAISE(const auto batch, reader->Next());
    if (batch == nullptr) return matches.Union(RowSet::FromSorted(pending)).Intersect(rows);
    const auto* ids = batch->column_data(batch->num_columns() - 1)->GetValues<RowId>(1);
    ARROW_RETURN_NOT_OK(evaluator.Select(*batch, ids, pending));
    // Many rows at once bound the unions, each of which costs a step for every chunk so far.
    if (pending.size() >= std::min<size_t>(kMaxPendingMatches, matches.end() / 16)) {
      matches = matches.Union(RowSet::FromSorted(pending));
      pending.clear();
    }
  }
}

// The ids below `end` whose own keys are in `keys`.
RowSet RowIdsIn(const KeySet& keys, RowId end) {
  constexpr RowId kLongRange = RowId{1} << RowSet::kChunkBits;
  const std::vector<uint64_t> cuts = keys.WordCuts();
  const auto id_at = [&](size_t i) {
    return i < cuts.size() ? std::clamp<RowId>(static_cast<RowId>(cuts[i] ^ kWordSign), 0, end)
                           : end;
  };
  RowSet long_ranges;
  std::vector<RowId> ids;
  for (size_t i = 0; i < cuts.size(); i += 2) {
    const RowId stop = id_at(i + 1);
    if (stop - id_at(i) >= kLongRange) {
      long_ranges = long_ranges.Union(RowSet::Range(id_at(i), stop));
    } else {
      for (RowId id = id_at(i); id < stop; ++id) ids.push_back(id);
    }
  }
  return long_ranges.Union(RowSet::FromSorted(ids));
}

// Narrows a set of live rows to those that match, through scalar indexes where they help.
class RowSelector {
 public:
  RowSelector(const Snapshot& snapshot, const Syntax& syntax)
      : snapshot_(snapshot), syntax_(syntax) {}

  Result<RowSet> Select(const Predicate& predicate, const RowSet& rows) const {
    if (predicate.kind == Predicate::Kind::kAnd) return SelectAll(predicate.terms, rows);
    return SelectAll({&predicate, 1}, rows);
  }

 private:
  bool IsRowId(int column) const { return column == snapshot_.schema()->num_fields(); }

  // Null if the column has none.
  Result<std::shared_ptr<const ScalarIndex>> IndexOn(int column) const {
    const std::string& name = snapshot_.schema()->field(column)->name();
    ARROW_ASSIGN_OR_RAISE(const int32_t field_id, snapshot_.FieldId(name));
    for (const IndexRecord& record : snapshot_.indexes()) {
      if (record.family == IndexFamily::kScalar && record.field_id == field_id) {
        return ScalarIndex::Open(snapshot_, record);
      }
    }
    return nullptr;
  }

  // About how many rows indexes narrow the predicate to; nothing if they cannot narrow it.
  Result<std::optional<int64_t>> Estimate(const Predicate& predicate) const {
    std::optional<int64_t> rows;
    if (predicate.kind == Predicate::Kind::kKeys) {
      if (IsRowId(predicate.column)) return 0;  // costs next to nothing
      ARROW_ASSIGN_OR_RAISE(const auto index, IndexOn(predicate.column));
      if (index != nullptr) rows = index->EstimateRows(predicate.keys);
    }
    for (const Predicate& term : predicate.terms) {
      ARROW_ASSIGN_OR_RAISE(const std::optional<int64_t> part, Estimate(term));
      if (predicate.kind == Predicate::Kind::kOr) {
        if (!part) return part;
        rows = rows.value_or(0) + *part;
      } else if (part) {
        rows = std::min(rows.value_or(*part), *part);
      }
    }
    return rows;
  }

  // The most selective terms go first; the rest are evaluated on the rows that are left.
  Result<RowSet> SelectAll(std::span<const Predicate> terms, RowSet rows) const {
    std::vector<std::pair<int64_t, const Predicate*>> indexed;
    std::vector<const Predicate*> others;
    for (const Predicate& term : terms) {
      ARROW_ASSIGN_OR_RAISE(const std::optional<int64_t> estimate, Estimate(term));
      if (estimate) {
        indexed.emplace_back(*estimate, &term);
      } else {
        others.push_back(&term);
      }
    }
    std::sort(indexed.begin(), indexed.end());
    for (const auto& [estimate, term] : indexed) {
      if (estimate > kFewIndexEntries + kIndexEntriesPerRow * rows.count()) {
        others.push_back(term);
      } else {
        ARROW_ASSIGN_OR_RAISE(rows, term->kind == Predicate::Kind::kOr
                                        ? SelectAny(term->terms, rows)
                                        : LookUp(*term, rows));
      }
    }
    if (others.empty()) return rows;
    return Scan(others, rows);
  }

  Result<RowSet> SelectAny(std::span<const Predicate> terms, const RowSet& rows) const {
    if (terms.size() == 1) return Select(terms[0], rows);
    ARROW_ASSIGN_OR_RAISE(const RowSet first, SelectAny(terms.first(terms.size() / 2), rows));
    ARROW_ASSIGN_OR_RAISE(const RowSet second, SelectAny(terms.subspan(terms.size() / 2), rows));
    return first.Union(second);
  }

  Result<RowSet> LookUp(const Predicate& leaf, const RowSet& rows) const {
    if (IsRowId(leaf.column)) return RowIdsIn(leaf.keys, rows.end()).Intersect(rows);
    ARROW_ASSIGN_OR_RAISE(const auto index, IndexOn(leaf.column));
    ARROW_ASSIGN_OR_RAISE(RowSet found, index->Find(leaf.keys));
    found = found.Intersect(rows);
    if (rows.end() <= index->end_row_id()) return found;
    const Predicate* term = &leaf;
    ARROW_ASSIGN_OR_RAISE(const RowSet newer,
                          Scan({&term, 1}, index->unindexed_rows().Intersect(rows)));
    return found.Union(newer);
  }

  // It binds the terms even if there are no rows, so that a mistake is always reported.
  Result<RowSet> Scan(std::span<const Predicate* const> terms, const RowSet& rows) const {
    ARROW_ASSIGN_OR_RAISE(const auto schema, FilterSchema(snapshot_));
    ARROW_ASSIGN_OR_RAISE(const Evaluator evaluator, Evaluator::Make(terms, syntax_, *schema));
    if (rows.empty()) return rows;
    Result<RowSet> matches = EvaluateRows(snapshot_, evaluator, rows, ScanRowsMode::kSuperset);
    // An overflow in a row that was not asked for, such as a deleted one, is no error.
    if (KindOf(matches.status()) != ErrorKind::kInvalidInput) return matches;
    return EvaluateRows(snapshot_, evaluator, rows, ScanRowsMode::kExact);
  }

  const Snapshot& snapshot_;
  const Syntax& syntax_;
};

}  // namespace

Result<std::shared_ptr<const arrow::Schema>> FilterSchema(const Snapshot& snapshot) {
  return snapshot.Memo<arrow::Schema>(
      "filter_schema", [&]() -> Result<std::shared_ptr<const arrow::Schema>> {
        arrow::FieldVector fields = snapshot.schema()->fields();
        fields.push_back(arrow::field(kRowIdColumn, arrow::int64()));
        return std::make_shared<const arrow::Schema>(std::move(fields));
      });
}

Result<RowSet> SelectRows(const Snapshot& snapshot, const Predicate& predicate,
                          const Syntax& syntax) {
  ARROW_ASSIGN_OR_RAISE(const RowSet live, snapshot.LiveRows());
  return RowSelector(snapshot, syntax).Select(predicate, live);
}

Result<RowSet> SelectRows(const Snapshot& snapshot, const Filter& filter) {
  if (filter.empty() && filter.params.empty() && filter.named_params.empty()) {
    return snapshot.LiveRows();
  }
  ARROW_ASSIGN_OR_RAISE(const auto schema, FilterSchema(snapshot));
  Syntax syntax(filter.sql);
  ARROW_ASSIGN_OR_RAISE(const Predicate predicate, MakePredicate(filter, *schema, syntax));
  return SelectRows(snapshot, predicate, syntax);
}

}  // namespace pilum
