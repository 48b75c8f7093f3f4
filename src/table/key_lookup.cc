#include "table/key_lookup.h"

#include <arrow/array/array_base.h>
#include <arrow/array/data.h>
#include <arrow/chunked_array.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/table.h>
#include <arrow/type.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/interrupt.h"
#include "filter/extension_types.h"
#include "filter/predicate.h"
#include "table/scan.h"
#include "table/select.h"

namespace pilum {
namespace {

// Extends the key of a row by one column. The length keeps ("a", "bc") apart from ("ab", "c").
void AppendKeyPart(std::string_view part, bool is_last, std::string& key) {
  if (!is_last) key.append(WordToBytes(part.size()).data(), kWordBytes);
  key += part;
}

// The keys of the rows of a table.
struct GivenKeys {
  std::vector<std::string> whole;  // of each row
  std::vector<bool> has_null;      // likewise
  // The rows in which each column holds one of its given values.
  Predicate candidates{.kind = Predicate::Kind::kAnd};
};

Result<GivenKeys> ReadGivenKeys(const Snapshot& snapshot, const std::vector<std::string>& columns,
                                const arrow::Table& table) {
  ARROW_RETURN_NOT_OK(CheckKeyColumns(*snapshot.schema(), columns));
  GivenKeys given{std::vector<std::string>(table.num_rows()), std::vector<bool>(table.num_rows())};
  for (const std::string& name : columns) {
    ARROW_ASSIGN_OR_RAISE(const int position, snapshot.FindColumn(name));
    const auto& type = snapshot.schema()->field(position)->type();
    const std::shared_ptr<arrow::ChunkedArray> column = table.GetColumnByName(name);
    if (column == nullptr || !column->type()->Equals(type)) {
      return InvalidInput("the data has no key column '", name, "' of type ", type->ToString());
    }
    std::vector<std::string> parts;
    parts.reserve(table.num_rows());
    const bool is_last = name == columns.back();
    size_t row = 0;
    WordBytes scratch;
    for (const std::shared_ptr<arrow::Array>& chunk : column->chunks()) {
      const Keys keys(*chunk->data());
      for (size_t i = 0; i < keys.size(); ++i, ++row) {
        if (keys.is_valid(i)) {
          AppendKeyPart(parts.emplace_back(keys.Get(i, scratch)), is_last, given.whole[row]);
        } else {
          given.has_null[row] = true;
        }
      }
    }
    given.candidates.terms.push_back(
        {.kind = Predicate::Kind::kKeys, .column = position, .keys = KeySet::Of(std::move(parts))});
  }
  return given;
}

Status NullKey(const arrow::Table& table, const std::vector<std::string>& columns, int64_t row) {
  const auto name = std::find_if(columns.begin(), columns.end(), [&](const std::string& column) {
    return table.GetColumnByName(column)->Slice(row, 1)->null_count() > 0;
  });
  return InvalidInput("key column '", *name, "' is null in row ", row);
}

Status DuplicateKey(const arrow::Table& batch, const std::vector<std::string>& columns,
                    int64_t first_row, int64_t row) {
  std::string key;
  for (const std::string& name : columns) {
    ARROW_ASSIGN_OR_RAISE(const auto value, batch.GetColumnByName(name)->GetScalar(row));
    ARROW_ASSIGN_OR_RAISE(const Constant constant, ToConstant(*value));
    key += Concat(key.empty() ? "" : ", ", "'", name, "'");
    if (IsNumber(constant)) key += " = " + ToDigits(constant);
    if (constant.kind == Constant::Kind::kText) key += " = " + Excerpt(constant.text);
    if (constant.kind == Constant::Kind::kUuid) key += " = " + FormatUuid(constant.text);
  }
  return InvalidInput("duplicate key (", key, ") in rows ", first_row, " and ", row);
}

using KeyPositions = std::unordered_map<std::string_view, int64_t>;

Result<KeyMatches> MatchWholeKeys(const Snapshot& snapshot, const std::vector<std::string>& columns,
                                  const GivenKeys& given, const KeyPositions& positions) {
  KeyMatches matches{.newest = std::vector<RowId>(given.whole.size(), -1)};
  if (positions.empty()) return matches;
  ARROW_ASSIGN_OR_RAISE(const RowSet candidates,
                        SelectRows(snapshot, given.candidates, Syntax({})));
  ARROW_ASSIGN_OR_RAISE(auto reader,
                        ScanRows(snapshot, candidates, {.columns = columns, .with_row_id = true}));
  std::vector<RowId> rows;
  while (true) {
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    ARROW_ASSIGN_OR_RAISE(const auto batch, reader->Next());
    if (batch == nullptr) break;
    const int id_column = batch->num_columns() - 1;
    std::vector<std::string> keys(batch->num_rows());
    WordBytes scratch;
    for (int column = 0; column < id_column; ++column) {
      const Keys parts(*batch->column_data(column));
      for (size_t i = 0; i < keys.size(); ++i) {
        AppendKeyPart(parts.Get(i, scratch), column + 1 == id_column, keys[i]);
      }
    }
    const auto* ids = batch->column_data(id_column)->GetValues<RowId>(1);
    for (size_t i = 0; i < keys.size(); ++i) {
      const auto position = positions.find(keys[i]);
      if (position == positions.end()) continue;
      rows.push_back(ids[i]);
      if (std::exchange(matches.newest[position->second], ids[i]) < 0) ++matches.num_keys_found;
    }
  }
  matches.rows = RowSet::FromSorted(rows);
  return matches;
}

}  // namespace

Status CheckKeyColumns(const arrow::Schema& schema, const std::vector<std::string>& columns) {
  if (columns.empty()) return InvalidInput("a key needs at least one column");
  for (const std::string& name : columns) {
    const std::shared_ptr<arrow::Field> field = schema.GetFieldByName(name);
    if (field == nullptr) return InvalidInput("the dataset has no key column '", name, "'");
    if (!KeyTypeOf(*field->type())) {
      return InvalidInput("column '", name, "' has type ", field->type()->ToString(),
                          ", which cannot be a key");
    }
    if (std::count(columns.begin(), columns.end(), name) > 1) {
      return InvalidInput("key column '", name, "' is named twice");
    }
  }
  return Status::OK();
}

Result<KeyMatches> FindKeys(const Snapshot& snapshot, const std::vector<std::string>& columns,
                            const arrow::Table& keys) {
  ARROW_ASSIGN_OR_RAISE(const GivenKeys given, ReadGivenKeys(snapshot, columns, keys));
  KeyPositions positions(given.whole.size());
  for (int64_t row = 0; row < keys.num_rows(); ++row) {
    if (given.has_null[row]) return NullKey(keys, columns, row);
    const auto [position, is_new] = positions.emplace(given.whole[row], row);
    if (!is_new) return DuplicateKey(keys, columns, position->second, row);
  }
  return MatchWholeKeys(snapshot, columns, given, positions);
}

Result<RowSet> FindRowsWithAnyKey(const Snapshot& snapshot, const std::vector<std::string>& columns,
                                  const arrow::Table& keys) {
  ARROW_ASSIGN_OR_RAISE(const GivenKeys given, ReadGivenKeys(snapshot, columns, keys));
  KeyPositions positions(given.whole.size());
  for (int64_t row = 0; row < keys.num_rows(); ++row) {
    if (!given.has_null[row]) positions.emplace(given.whole[row], row);
  }
  ARROW_ASSIGN_OR_RAISE(const KeyMatches matches,
                        MatchWholeKeys(snapshot, columns, given, positions));
  return matches.rows;
}

}  // namespace pilum
