#include "scalar/key_lookup.h"

#include <arrow/array/array_base.h>
#include <arrow/array/data.h>
#include <arrow/chunked_array.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/table.h>
#include <arrow/type.h>

#include <algorithm>
#include <utility>

#include "base/interrupt.h"
#include "filter/extension_types.h"
#include "scalar/select.h"
#include "table/scan.h"

namespace pilum {
namespace {

// Extends the key of a row by one column. The length keeps ("a", "bc") apart from ("ab", "c").
void AppendKeyPart(std::string_view part, bool is_last, std::string& key) {
  if (!is_last) key.append(WordToBytes(part.size()).data(), kWordBytes);
  key += part;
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

RowSet MatchedRows(std::span<const KeyMatch> matches) {
  std::vector<RowId> ids;
  ids.reserve(matches.size());
  for (const KeyMatch& match : matches) ids.push_back(match.id);
  return RowSet::FromSorted(ids);
}

Result<std::unique_ptr<KeyTable>> KeyTable::Make(const arrow::Schema& schema,
                                                 std::shared_ptr<arrow::Table> keys) {
  ARROW_RETURN_NOT_OK(CheckKeyColumns(schema, keys->ColumnNames()));
  auto made = std::make_unique<KeyTable>();
  made->keys_.resize(keys->num_rows());
  made->first_rows_.resize(keys->num_rows());
  for (int column = 0; column < keys->num_columns(); ++column) {
    std::vector<std::string> parts;
    parts.reserve(keys->num_rows());
    const bool is_last = column + 1 == keys->num_columns();
    size_t row = 0;
    WordBytes scratch;
    for (const std::shared_ptr<arrow::Array>& chunk : keys->column(column)->chunks()) {
      const Keys values(*chunk->data());
      for (size_t i = 0; i < values.size(); ++i, ++row) {
        if (values.is_valid(i)) {
          AppendKeyPart(parts.emplace_back(values.Get(i, scratch)), is_last, made->keys_[row]);
        } else {
          made->first_rows_[row] = -1;
        }
      }
    }
    made->candidates_.terms.push_back(
        {.kind = Predicate::Kind::kKeys, .keys = KeySet::Of(std::move(parts))});
  }
  made->rows_by_key_.reserve(keys->num_rows());
  for (int64_t row = 0; row < keys->num_rows(); ++row) {
    int64_t& first = made->first_rows_[row];
    if (first == 0) first = made->rows_by_key_.emplace(made->keys_[row], row).first->second;
  }
  made->table_ = std::move(keys);
  return made;
}

Result<std::string> KeyTable::Describe(int64_t row) const {
  std::string key;
  for (int column = 0; column < table_->num_columns(); ++column) {
    ARROW_ASSIGN_OR_RAISE(const auto value, table_->column(column)->GetScalar(row));
    ARROW_ASSIGN_OR_RAISE(const Constant constant, ToConstant(*value));
    key += Concat(key.empty() ? "" : ", ", "'", table_->field(column)->name(), "'");
    if (IsNumber(constant)) key += " = " + ToDigits(constant);
    if (constant.kind == Constant::Kind::kText) key += " = " + Excerpt(constant.text);
    if (constant.kind == Constant::Kind::kUuid) key += " = " + FormatUuid(constant.text);
  }
  return key;
}

Status KeyTable::CheckNoNulls() const {
  const int64_t row = std::ranges::find(first_rows_, -1) - first_rows_.begin();
  for (int column = 0; row < size() && column < table_->num_columns(); ++column) {
    if (table_->column(column)->Slice(row, 1)->null_count() == 0) continue;
    return InvalidInput("key column '", table_->field(column)->name(), "' is null in row ", row);
  }
  return Status::OK();
}

Status KeyTable::CheckDistinct() const {
  for (int64_t row = 0; row < size(); ++row) {
    if (first_rows_[row] >= 0 && first_rows_[row] != row) return RepeatedKey(row);
  }
  return Status::OK();
}

Status KeyTable::RepeatedKey(int64_t row) const {
  ARROW_ASSIGN_OR_RAISE(const std::string key, Describe(row));
  return InvalidInput("duplicate key (", key, ") in rows ", first_rows_[row], " and ", row);
}

Result<std::vector<KeyMatch>> KeyTable::FindIn(const Snapshot& snapshot) {
  std::vector<KeyMatch> matches;
  if (rows_by_key_.empty()) return matches;
  const std::vector<std::string> columns = table_->ColumnNames();
  for (size_t i = 0; i < columns.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(candidates_.terms[i].column, snapshot.FindColumn(columns[i]));
  }
  ARROW_ASSIGN_OR_RAISE(const RowSet candidates, SelectRows(snapshot, candidates_, Syntax({})));
  ARROW_ASSIGN_OR_RAISE(auto reader,
                        ScanRows(snapshot, candidates, {.columns = columns, .with_row_id = true}));
  while (true) {
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    ARROW_ASSIGN_OR_RAISE(const auto batch, reader->Next());
    if (batch == nullptr) return matches;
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
      const auto given = rows_by_key_.find(keys[i]);
      if (given != rows_by_key_.end()) matches.push_back({ids[i], given->second});
    }
  }
}

Result<RowSet> FindRowsWithAnyKey(const Snapshot& snapshot, std::shared_ptr<arrow::Table> keys) {
  ARROW_ASSIGN_OR_RAISE(const auto table, KeyTable::Make(*snapshot.schema(), std::move(keys)));
  ARROW_ASSIGN_OR_RAISE(const std::vector<KeyMatch> matches, table->FindIn(snapshot));
  return MatchedRows(matches);
}

}  // namespace pilum
