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

// The key of each row in one column of the batch.
Result<std::vector<std::string>> ReadKeyParts(const arrow::Table& batch,
                                              const arrow::Field& field) {
  const std::shared_ptr<arrow::ChunkedArray> column = batch.GetColumnByName(field.name());
  if (column == nullptr || !column->type()->Equals(field.type())) {
    return InvalidInput("the data has no key column '", field.name(), "' of type ",
                        field.type()->ToString());
  }
  std::vector<std::string> parts;
  parts.reserve(batch.num_rows());
  WordBytes scratch;
  for (const std::shared_ptr<arrow::Array>& chunk : column->chunks()) {
    const Keys keys(*chunk->data());
    for (size_t i = 0; i < keys.size(); ++i) {
      if (!keys.is_valid(i)) {
        return InvalidInput("key column '", field.name(), "' is null in row ", parts.size());
      }
      parts.emplace_back(keys.Get(i, scratch));
    }
  }
  return parts;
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
  }
  return InvalidInput("duplicate key (", key, ") in rows ", first_row, " and ", row);
}

using KeyPositions = std::unordered_map<std::string_view, int64_t>;

Result<KeyMatches> MatchWholeKeys(const Snapshot& snapshot, const std::vector<std::string>& columns,
                                  const RowSet& candidates, const KeyPositions& positions) {
  ARROW_ASSIGN_OR_RAISE(auto reader,
                        ScanRows(snapshot, candidates, {.columns = columns, .with_row_id = true}));
  std::vector<RowId> rows;
  std::vector<bool> found(positions.size());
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
      found[position->second] = true;
    }
  }
  return KeyMatches{RowSet::FromSorted(rows), std::count(found.begin(), found.end(), true)};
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

// The candidates are the rows in which each column holds a value of the batch.
Result<KeyMatches> FindKeys(const Snapshot& snapshot, const std::vector<std::string>& columns,
                            const arrow::Table& keys) {
  ARROW_RETURN_NOT_OK(CheckKeyColumns(*snapshot.schema(), columns));
  std::vector<std::string> whole_keys(keys.num_rows());
  Predicate each_part{.kind = Predicate::Kind::kAnd};
  for (const std::string& name : columns) {
    ARROW_ASSIGN_OR_RAISE(const int column, snapshot.FindColumn(name));
    ARROW_ASSIGN_OR_RAISE(auto parts, ReadKeyParts(keys, *snapshot.schema()->field(column)));
    const bool is_last = name == columns.back();
    for (size_t i = 0; i < parts.size(); ++i) AppendKeyPart(parts[i], is_last, whole_keys[i]);
    each_part.terms.push_back(
        {.kind = Predicate::Kind::kKeys, .column = column, .keys = KeySet::Of(std::move(parts))});
  }
  KeyPositions positions(whole_keys.size());
  for (int64_t row = 0; row < keys.num_rows(); ++row) {
    const auto [position, is_new] = positions.emplace(whole_keys[row], row);
    if (!is_new) return DuplicateKey(keys, columns, position->second, row);
  }
  if (positions.empty()) return KeyMatches{};
  ARROW_ASSIGN_OR_RAISE(const RowSet candidates, SelectRows(snapshot, each_part, Syntax({})));
  return MatchWholeKeys(snapshot, columns, candidates, positions);
}

}  // namespace pilum
