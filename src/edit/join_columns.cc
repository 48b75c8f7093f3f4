// AddJoinedColumns.
#include <arrow/array/array_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/type.h>

#include <algorithm>
#include <utility>

#include "edit/add_columns.h"
#include "edit/given_rows.h"
#include "edit/matches.h"
#include "ingest/conform.h"
#include "ingest/convert_values.h"
#include "ingest/uuid_keys.h"

namespace pilum {
namespace {

// `data` with its key column under the name that it has in the dataset.
Result<ReaderPtr> WithKeyNamed(const ReaderPtr& data, const std::string& right_on,
                               const std::string& left_on) {
  const auto rename = [=](const SchemaPtr& schema) -> Result<SchemaPtr> {
    const int column = schema->GetFieldIndex(right_on);
    if (column < 0) return InvalidInput("the data has no key column '", right_on, "'");
    if (left_on != right_on && schema->GetFieldIndex(left_on) >= 0) {
      return InvalidInput("the column '", left_on, "' already exists: leave it out of the data");
    }
    return schema->SetField(column, schema->field(column)->WithName(left_on));
  };
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr first, rename(data->schema()));
  return MapBatches(data, first, [=](const BatchPtr& batch) -> Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema, rename(batch->schema()));
    return batch->ReplaceSchema(schema);
  });
}

// `data` without the column `key`, whose values it converts and appends to `keys`.
Result<ReaderPtr> WithoutKey(const ReaderPtr& data, const std::shared_ptr<arrow::Field>& key,
                             arrow::ArrayVector& keys) {
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr rest,
                        data->schema()->RemoveField(data->schema()->GetFieldIndex(key->name())));
  if (rest->num_fields() == 0) return InvalidInput("the data has no column to add but its key");
  auto split = [&keys, key, seen = int64_t{0}](const BatchPtr& batch) mutable -> Result<BatchPtr> {
    ARROW_RETURN_NOT_OK(batch->Validate());
    const int column = batch->schema()->GetFieldIndex(key->name());
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, ConvertValues(batch->column(column), *key, seen));
    // A copy, since a column of the caller's may keep its whole batch in memory.
    ARROW_ASSIGN_OR_RAISE(keys.emplace_back(), arrow::Concatenate({values}));
    seen += batch->num_rows();
    return batch->RemoveColumn(column);
  };
  return MapBatches(data, rest, std::move(split));
}

// Keys that are row ids match themselves.
std::vector<KeyMatch> MatchesOfRowIds(const arrow::ArrayVector& keys) {
  std::vector<KeyMatch> matches;
  int64_t row = 0;
  for (const ArrayPtr& chunk : keys) {
    for (const std::optional<int64_t> id : static_cast<const arrow::Int64Array&>(*chunk)) {
      if (id) matches.push_back({*id, row});
      ++row;
    }
  }
  std::ranges::sort(matches, {}, &KeyMatch::id);
  return matches;
}

// For each of `rows`, the given row that it matches, or nulls. `matches` ascend by id.
ReaderPtr JoinedRows(const GivenRows& given, std::span<const KeyMatch> matches,
                     const RowSet& rows) {
  auto next = [&given, matches, rows, done = int64_t{0}]() mutable -> Result<BatchPtr> {
    std::vector<int64_t> picks;
    for (int64_t bytes = 0; done < rows.count() && bytes < kRewriteBytes; ++done) {
      const RowId id = rows.Select(done);
      while (!matches.empty() && matches[0].id < id) matches = matches.subspan(1);
      picks.push_back(!matches.empty() && matches[0].id == id ? matches[0].row : -1);
      bytes += given.BytesOf(picks.back()) + int64_t{sizeof(int64_t)};
    }
    if (picks.empty()) return nullptr;
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, given.Take(picks));
    return Widened(batch, given.columns());
  };
  return MakeBatchStream(given.columns(), std::move(next));
}

}  // namespace

Result<SnapshotPtr> AddJoinedColumns(const SnapshotPtr& base, const ReaderPtr& data,
                                     const std::string& left_on, const std::string& right_on,
                                     SchemaPtr schema, const ProgressCallback& progress) {
  if (data == nullptr) return InvalidInput("there is no data to merge");
  const bool by_row_id = left_on == kRowIdColumn;
  if (!by_row_id) ARROW_RETURN_NOT_OK(CheckKeyColumns(*base->schema(), {left_on}));
  const auto key = arrow::field(
      left_on, by_row_id ? arrow::int64() : base->schema()->GetFieldByName(left_on)->type());
  arrow::ArrayVector keys;
  ARROW_ASSIGN_OR_RAISE(ReaderPtr rows, WithKeyNamed(data, right_on, left_on));
  ARROW_ASSIGN_OR_RAISE(rows, WithoutKey(CheckUuidKeys(rows, base, {left_on}), key, keys));
  if (const int column = schema ? schema->GetFieldIndex(right_on) : -1; column >= 0) {
    ARROW_ASSIGN_OR_RAISE(schema, schema->RemoveField(column));
  }
  ARROW_ASSIGN_OR_RAISE(rows,
                        Conform(rows, schema, BadVectors::kError, {.declared = schema != nullptr}));
  ARROW_RETURN_NOT_OK(CheckNewNames(*base, *rows->schema()));
  const auto next = [&]() -> Result<UpsertBatch> {
    ARROW_ASSIGN_OR_RAISE(BatchPtr batch, rows->Next());
    return UpsertBatch{std::move(batch)};
  };
  ARROW_ASSIGN_OR_RAISE(const auto given,
                        GivenRows::Read(base->store(), AllNullable(*rows->schema()), next));

  const SchemaPtr key_schema = arrow::schema({key});
  const auto key_column = std::make_shared<arrow::ChunkedArray>(keys, key->type());
  ARROW_ASSIGN_OR_RAISE(auto table,
                        KeyTable::Make(*key_schema, arrow::Table::Make(key_schema, {key_column})));
  ARROW_RETURN_NOT_OK(table->CheckDistinct());
  KeyMatches found(std::move(table));
  const std::vector<KeyMatch> named = by_row_id ? MatchesOfRowIds(keys) : std::vector<KeyMatch>();
  const auto compute = [&](const Snapshot& latest, const RowSet& ids) -> Result<ReaderPtr> {
    if (!by_row_id) ARROW_RETURN_NOT_OK(found.FindIn(latest));
    return JoinedRows(*given, by_row_id ? named : found.matches(), ids);
  };
  NewFiles files(base->store());
  ColumnValues values(base->store(), given->columns(), files, compute, progress);
  const auto cover = [&](const Snapshot& latest) { return values.CoverRowsOf(latest); };
  return CommitColumns(base, {"merge", {left_on}, cover, &files});
}

}  // namespace pilum
