#include "edit/add_columns.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <utility>

#include "edit/assignments.h"
#include "ingest/conform.h"
#include "table/columns.h"
#include "table/fragment_lists.h"
#include "table/grown_types.h"
#include "table/scan.h"

namespace pilum {
SchemaPtr AllNullable(const arrow::Schema& schema) {
  arrow::FieldVector fields = schema.fields();
  for (auto& field : fields) field = field->WithNullable(true);
  return arrow::schema(std::move(fields));
}

Status CheckSameInputs(const Snapshot& base, const Snapshot& latest,
                       const std::vector<std::string>& columns) {
  for (const std::string& name : columns) {
    if (name == kRowIdColumn) continue;
    if (latest.FieldId(name).ValueOr(-1) == base.FieldId(name).ValueOr(-2) &&
        GrowsInto(*base.schema()->GetFieldByName(name)->type(),
                  *latest.schema()->GetFieldByName(name)->type(), true)) {
      continue;
    }
    return CommitConflict("another writer has changed the column '", name,
                          "', from which the new ones are made");
  }
  return Status::OK();
}

Status CheckNewNames(const Snapshot& table, const arrow::Schema& added) {
  for (const auto& field : added.fields()) {
    if (table.schema()->GetFieldIndex(field->name()) < 0) continue;
    return InvalidInput("the column '", field->name(),
                        "' already exists: give the new one another ",
                        "name, or change its values with update or merge_insert");
  }
  return Status::OK();
}

Result<ReaderPtr> ConformNewColumns(const ReaderPtr& data, const SchemaPtr& schema, bool declared,
                                    int64_t count, std::string source) {
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr conformed,
                        Conform(data, schema, BadVectors::kError, {.declared = declared}));
  auto next = [=, source = std::move(source), seen = int64_t{0}]() mutable -> Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, conformed->Next());
    if (batch != nullptr) seen += batch->num_rows();
    if (batch != nullptr ? seen > count : seen < count) {
      return InvalidInput(source, " has ",
                          seen > count ? Concat("more than ", count) : Concat(seen),
                          " rows, but needs one for each of ", count);
    }
    return batch == nullptr ? batch : batch->ReplaceSchema(AllNullable(*batch->schema()));
  };
  return MakeBatchStream(AllNullable(*conformed->schema()), std::move(next));
}

Result<SnapshotPtr> CommitColumns(const SnapshotPtr& base, const ColumnAddition& addition) {
  const auto change = [&](Attempt& attempt) -> Result<bool> {
    ARROW_RETURN_NOT_OK(CheckFilesStillFit(*base, attempt.latest));
    ARROW_RETURN_NOT_OK(CheckSameInputs(*base, attempt.latest, addition.read_columns));
    ARROW_ASSIGN_OR_RAISE(const ColumnFiles files, addition.cover(attempt.latest));
    if (const Status names = CheckNewNames(attempt.latest, *files.schema); !names.ok()) {
      return CommitConflict("after another writer's change, ", names.message());
    }
    std::vector<TableColumn> columns = ColumnsOf(attempt.next);
    std::vector<int32_t> ids;
    for (const auto& field : files.schema->fields()) {
      ids.push_back(static_cast<int32_t>(attempt.next.next_field_id + std::ssize(ids)));
      columns.push_back({field, ids.back()});
    }
    SetColumns(attempt.next, columns);
    ARROW_RETURN_NOT_OK(AddColumnGroup(attempt, std::move(ids), files.records));
    return true;
  };
  return Commit(base, {.operation = addition.operation,
                       .change = change,
                       .files = addition.files,
                       .is_slow = [&] { return addition.files != nullptr; }});
}

Result<SnapshotPtr> AddNullColumns(const SnapshotPtr& base, const SchemaPtr& schema) {
  if (schema == nullptr) return InvalidInput("there is no schema of the columns to add");
  for (const auto& field : schema->fields()) {
    if (field->nullable()) continue;
    return InvalidInput("the new column '", field->name(),
                        "' starts as null, so it must be nullable");
  }
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr stored, StoredSchemaOf(schema));
  ARROW_RETURN_NOT_OK(CheckNewNames(*base, *stored));
  return CommitColumns(base, {.cover = [&](const Snapshot&) { return ColumnFiles{stored}; }});
}

Result<SnapshotPtr> AddSqlColumns(const SnapshotPtr& base, const Assignments& assignments,
                                  const Filter& parameters, const ProgressCallback& progress) {
  ARROW_ASSIGN_OR_RAISE(const auto texts, ShareOutParameters(assignments, parameters));
  ARROW_ASSIGN_OR_RAISE(const auto bound, BoundAssignments::Make(assignments, texts, *base));
  if (bound.read_columns().empty()) {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr one,
                          bound.Evaluate(*arrow::RecordBatch::Make(
                              arrow::schema(arrow::FieldVector()), 1, arrow::ArrayVector())));
    const auto is_null = [](const auto& column) { return column->GetNullCount() == 1; };
    if (std::ranges::all_of(one->column_data(), is_null)) {
      return AddNullColumns(base, bound.schema());
    }
  }
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema, StoredSchemaOf(bound.schema()));
  ARROW_RETURN_NOT_OK(CheckNewNames(*base, *schema));
  const auto compute = [&](const Snapshot& latest, const RowSet& rows) -> Result<ReaderPtr> {
    // A struct that it reads may have grown since.
    ARROW_ASSIGN_OR_RAISE(const auto current, BoundAssignments::Make(assignments, texts, latest));
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr stored,
                          ScanRows(latest, rows, {.columns = current.read_columns()}));
    const auto evaluate = [current](const BatchPtr& batch) { return current.Evaluate(*batch); };
    if (!current.schema()->Equals(*bound.schema())) {
      return CommitConflict("another writer has changed the type of the new columns' values");
    }
    return Conform(MapBatches(stored, bound.schema(), evaluate), schema, BadVectors::kError,
                   {.declared = true});
  };
  NewFiles files(base->store());
  ColumnValues values(base->store(), schema, files, compute, progress);
  const auto cover = [&](const Snapshot& latest) { return values.CoverRowsOf(latest); };
  return CommitColumns(base,
                       {.read_columns = bound.read_columns(), .cover = cover, .files = &files});
}

Result<SnapshotPtr> AddGivenColumns(const SnapshotPtr& base, const ReaderPtr& data,
                                    const SchemaPtr& schema, const ProgressCallback& progress) {
  ARROW_ASSIGN_OR_RAISE(const RowSet live, base->LiveRows());
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr rows, ConformNewColumns(data, schema, schema != nullptr,
                                                                live.count(), "the data"));
  ARROW_RETURN_NOT_OK(CheckNewNames(*base, *rows->schema()));
  NewFiles files(base->store());
  RowFiles values(base->store(), rows->schema(), files, {});
  ARROW_RETURN_NOT_OK(values.Write(*WithProgress(rows, progress, "write", live.count()), live));
  const auto cover = [&](const Snapshot& latest) -> Result<ColumnFiles> {
    // A row that was updated since has another id, and would silently go without its value.
    ARROW_ASSIGN_OR_RAISE(const RowSet now, latest.LiveRows());
    if (!live.Subtract(now).empty() && !now.Subtract(live).empty()) {
      return CommitConflict("another writer has replaced rows after version ", base->version(),
                            ", whose positions the data goes by: use merge, which goes by key");
    }
    return ColumnFiles{values.schema(), values.records()};
  };
  return CommitColumns(base, {.cover = cover, .files = &files});
}

}  // namespace pilum
