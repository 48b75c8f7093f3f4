#include "edit/update.h"

#include <arrow/array/array_base.h>
#include <arrow/compute/cast.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "edit/assignments.h"
#include "edit/matches.h"
#include "edit/rounding.h"
#include "filter/extension_types.h"
#include "filter/keys.h"
#include "ingest/conform.h"
#include "table/deletions.h"
#include "table/scan.h"

namespace pilum {
namespace {

// What JSON spells, by value: a string without its quotes, and a number only if the type holds it.
Result<ArrayPtr> ParsedFor(const arrow::Array& json, const arrow::Field& target) {
  const Keys texts(*json.data());
  std::string list = "[";
  for (size_t i = 0; i < texts.size(); ++i) {
    list.append(i > 0 ? "," : "").append(texts.is_valid(i) ? texts.views()[i] : "null");
  }
  Result<ArrayPtr> values = arrow::json::ArrayFromJSONString(target.type(), list + "]");
  if (values.ok() || values.status().IsOutOfMemory()) return values;
  return InvalidInput("column '", target.name(), "' has type ", TypeName(*target.type()),
                      ", which cannot hold one of its JSON values; CAST converts them. ",
                      values.status().message());
}

// Computed values have more precision than was asked for, and those from JSON have no type.
Result<ArrayPtr> FittedTo(const ArrayPtr& values, const arrow::Field& target) {
  const arrow::DataType& from = *values->type();
  const arrow::DataType& to = *target.type();
  if (IsJson(from) && !IsJson(to) && to.id() != arrow::Type::NA) return ParsedFor(*values, target);
  if (from.id() != arrow::Type::TIMESTAMP || to.id() != arrow::Type::TIMESTAMP) {
    return RoundedFor(values, target);
  }
  const auto& given = static_cast<const arrow::TimestampType&>(from);
  const auto& stored = static_cast<const arrow::TimestampType&>(to);
  // In a column with no zone, a time that has one is stored as UTC, which is how the two compare.
  arrow::compute::CastOptions options;
  options.allow_time_truncate = true;
  return arrow::compute::Cast(*values,
                              arrow::timestamp(std::min(given.unit(), stored.unit()),
                                               stored.timezone().empty() ? "" : given.timezone()),
                              options);
}

// The stored rows, which end in their ids, with the assigned values in place of their own.
Result<BatchPtr> WithAssigned(const BatchPtr& stored, const BoundAssignments& assignments) {
  ARROW_ASSIGN_OR_RAISE(const BatchPtr values, assignments.Evaluate(*stored));
  ARROW_ASSIGN_OR_RAISE(BatchPtr rows, stored->RemoveColumn(stored->num_columns() - 1));
  for (int i = 0; i < values->num_columns(); ++i) {
    const int column = rows->schema()->GetFieldIndex(values->column_name(i));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr fitted,
                          FittedTo(values->column(i), *rows->schema()->field(column)));
    ARROW_ASSIGN_OR_RAISE(
        rows,
        rows->SetColumn(column, arrow::field(values->column_name(i), fitted->type()), fitted));
  }
  return rows;
}

// One update, on one set of columns.
class RowUpdate {
 public:
  RowUpdate(const SnapshotPtr& base, BoundAssignments assignments, const Filter& where)
      : base_(base),
        assignments_(std::move(assignments)),
        matches_(where),
        added_(base, WriteOptions().max_rows_per_file) {}

  Result<Written> Commit() {
    CommitPlan plan = added_.Plan(
        "update", [&](Attempt& attempt) { return Apply(attempt); },
        [&](const Snapshot& latest) { return CatchUp(latest).status(); },
        std::bind_front(&FilterMatches::IsAffectedBy, &matches_));
    plan.is_slow = Always;  // it writes a file for the rows that others add
    ARROW_ASSIGN_OR_RAISE(Written written, CommitOrRestart(base_, plan));
    written.counts.num_updated_rows = num_updated_;
    return written;
  }

 private:
  // Returns the rows that match, each of which has a successor now.
  Result<RowSet> CatchUp(const Snapshot& latest) {
    ARROW_ASSIGN_OR_RAISE(const RowSet rows, matches_.In(latest));
    ARROW_RETURN_NOT_OK(Rewrite(latest, rows.Subtract(rewritten_)));
    return rows;
  }

  Result<bool> Apply(Attempt& attempt) {
    ARROW_ASSIGN_OR_RAISE(const RowSet rows, CatchUp(attempt.latest));
    num_updated_ = rows.count();
    if (rows.empty()) return false;
    // Others may have deleted or replaced some rows since an earlier try wrote them.
    std::vector<RowId> outdated = rewritten_.Subtract(rows).ToVector();
    for (RowId& id : outdated) id = attempt.next.next_row_id + rewritten_.Rank(id);
    ARROW_RETURN_NOT_OK(added_.AppendTo(attempt));
    ARROW_RETURN_NOT_OK(AddDeletions(attempt, rows.Union(RowSet::FromSorted(outdated))));
    return true;
  }

  // `rows` come after all that were rewritten before.
  Status Rewrite(const Snapshot& latest, const RowSet& rows) {
    if (rows.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(ReaderPtr data, ScanRows(latest, rows, {.with_row_id = true}));
    data = MapBatches(data, base_->schema(),
                      [&](const BatchPtr& batch) { return WithAssigned(batch, assignments_); });
    ARROW_ASSIGN_OR_RAISE(data, Conform(data, added_.rows().schema(), BadVectors::kError,
                                        {.stored = latest.shared_from_this()}));
    ARROW_RETURN_NOT_OK(added_.rows().Write(*data));
    rewritten_ = rewritten_.Union(rows);
    return Status::OK();
  }

  SnapshotPtr base_;
  BoundAssignments assignments_;
  FilterMatches matches_;
  NewRows added_;
  RowSet rewritten_;  // the stored rows that `added_` has successors of, in the same order
  int64_t num_updated_ = 0;
};

}  // namespace

Result<Written> UpdateRows(const SnapshotPtr& base, const Assignments& assignments,
                           const Filter& where) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<Filter> texts, ShareOutParameters(assignments, where));
  return Restarting(base, [&](const SnapshotPtr& table) -> Result<Written> {
    for (const auto& [name, sql] : assignments) {
      ARROW_RETURN_NOT_OK(table->FindColumn(name));
      ARROW_RETURN_NOT_OK(CheckSameVectorColumn(*base, *table, name));
    }
    ARROW_ASSIGN_OR_RAISE(auto bound, BoundAssignments::Make(assignments, texts, *table));
    return RowUpdate(table, std::move(bound), texts.back()).Commit();
  });
}

}  // namespace pilum
