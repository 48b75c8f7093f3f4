#include "edit/alter_columns.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <map>
#include <utility>

#include "edit/field_edit.h"
#include "table/columns.h"
#include "table/fragment_lists.h"
#include "table/index_path.h"
#include "table/scan.h"

namespace pilum {
namespace {

// What an edit of a column does to the values of an index on it.
enum class IndexFate : uint8_t { kKept, kDropped, kConverted };

// Also moves the steps past the fields that are dropped.
IndexFate FateOfPath(const arrow::Field& field, const FieldEdit& edit, std::span<PathStep> steps) {
  if (edit.drop) return IndexFate::kDropped;
  if (steps.empty() || edit.children.empty()) {
    return ChangesLayout(field, edit) ? IndexFate::kConverted : IndexFate::kKept;
  }
  const int position = steps[0].field;
  for (const auto& [sibling, change] : edit.children) {
    if (sibling < position && change.drop) --steps[0].field;
  }
  const auto inner = edit.children.find(position);
  if (inner == edit.children.end()) return IndexFate::kKept;
  return FateOfPath(*field.type()->field(position), inner->second, steps.subspan(1));
}

// Gives the indexes whose own values stay as they are the new id of their column. An index may have
// taken days to build, so it goes only with its values, and not for a conversion.
Status MoveIndexes(Attempt& attempt, const arrow::Field& field, const FieldEdit& edit,
                   int32_t old_id, int32_t new_id) {
  for (IndexRecord& index : attempt.next.indexes) {
    if (index.field_id != old_id) continue;
    std::vector<PathStep> steps = StepsOfIndex(index).value_or(std::vector<PathStep>());
    const IndexFate fate = FateOfPath(field, edit, steps);
    if (fate == IndexFate::kConverted) {
      return InvalidInput("the column '", IndexedName(attempt.latest, index), "' has the index '",
                          index.name,
                          "': drop that first, or add a column of the new type beside it");
    }
    index.field_id = fate == IndexFate::kKept ? new_id : -1;
    index.details = EncodeIndexPath(steps);
  }
  std::erase_if(attempt.next.indexes, [](const IndexRecord& index) { return index.field_id < 0; });
  return Status::OK();
}

// One edit of the columns of `base`.
class ColumnsEdit {
 public:
  ColumnsEdit(SnapshotPtr base, FieldEdit root, const ProgressCallback& progress)
      : base_(std::move(base)),
        root_(std::move(root)),
        progress_(progress),
        files_(base_->store()) {}

  Result<Written> Commit(const std::string& operation) {
    ARROW_ASSIGN_OR_RAISE(auto fields, EditedChildren(base_->schema()->fields(), root_));
    ARROW_RETURN_NOT_OK(StoredSchemaOf(arrow::schema(std::move(fields))));  // no name is reserved
    const auto converts = [&](const auto& child) {
      return ChangesLayout(*base_->schema()->field(child.first), child.second);
    };
    return CommitOrRestart(
        base_, {.operation = operation,
                .change = [&](Attempt& attempt) { return Apply(attempt); },
                .files = &files_,
                .is_slow = [&] { return std::ranges::any_of(root_.children, converts); }});
  }

 private:
  Result<bool> Apply(Attempt& attempt) {
    std::vector<TableColumn> columns = ColumnsOf(attempt.next);
    auto next_id = static_cast<int32_t>(attempt.next.next_field_id);
    for (const auto& [position, edit] : root_.children) {
      TableColumn& column = columns[position];
      const std::shared_ptr<arrow::Field> field = std::exchange(column.field, nullptr);
      if (edit.drop) continue;
      ARROW_ASSIGN_OR_RAISE(column.field, EditedField(field, edit));
      const bool converts =
          ChangesLayout(*field, edit) && !column.field->type()->Equals(field->type());
      if (converts) {
        ARROW_RETURN_NOT_OK(MoveIndexes(attempt, *field, edit, column.id, next_id));
        column.id = next_id++;
      }
      if (converts && field->type()->id() != arrow::Type::NA) {
        ARROW_ASSIGN_OR_RAISE(const ColumnFiles files, Convert(attempt.latest, position, column));
        ARROW_RETURN_NOT_OK(AddColumnGroup(attempt, {column.id}, files.records));
      } else if (ForbidsNulls(*field, edit)) {
        ARROW_RETURN_NOT_OK(CheckNewRows(attempt.latest, position));
      }
    }
    checked_end_ = attempt.latest.next_row_id();
    std::erase_if(columns, [](const TableColumn& column) { return column.field == nullptr; });
    SetColumns(attempt.next, columns);
    return !HaveSameColumns(attempt.next, attempt.latest.manifest());
  }

  Result<ReaderPtr> ReadEdited(const Snapshot& latest, const RowSet& rows, int position) const {
    const auto field = base_->schema()->field(position);
    const FieldEdit& edit = root_.children.at(position);
    ARROW_ASSIGN_OR_RAISE(const auto edited, EditedField(field, edit));
    const SchemaPtr schema = arrow::schema({edited});
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr stored,
                          ScanRows(latest, rows, {.columns = std::vector{field->name()}}));
    return MapBatches(stored, schema, [=, &edit](const BatchPtr& batch) -> Result<BatchPtr> {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, EditedValues(batch->column(0), field, edit));
      return arrow::RecordBatch::Make(schema, values->length(), {values});
    });
  }

  Result<ColumnFiles> Convert(const Snapshot& latest, int position, const TableColumn& column) {
    const auto compute = [this, position](const Snapshot& table, const RowSet& rows) {
      return ReadEdited(table, rows, position);
    };
    return converted_
        .try_emplace(position, base_->store(), arrow::schema({column.field}), files_, compute,
                     progress_)
        .first->second.CoverRowsOf(latest);
  }

  Status CheckNewRows(const Snapshot& latest, int position) const {
    ARROW_ASSIGN_OR_RAISE(const RowSet rows, LiveRowsFrom(latest, checked_end_));
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr values, ReadEdited(latest, rows, position));
    for (const Result<BatchPtr>& batch : *values) ARROW_RETURN_NOT_OK(batch);
    return Status::OK();
  }

  SnapshotPtr base_;
  FieldEdit root_;
  const ProgressCallback& progress_;
  NewFiles files_;
  std::map<int, ColumnValues> converted_;  // by position
  RowId checked_end_ = 0;
};

}  // namespace

Result<Written> DropColumns(const SnapshotPtr& base, std::span<const std::string> paths) {
  return Restarting(base, [&](const SnapshotPtr& table) -> Result<Written> {
    FieldEdit root;
    for (const std::string& path : paths) {
      ARROW_ASSIGN_OR_RAISE(FieldEdit * edit, EditAt(root, table->schema()->fields(), path));
      ARROW_RETURN_NOT_OK(CheckSameVectorColumn(*base, *table, path));
      edit->drop = true;
    }
    return ColumnsEdit(table, std::move(root), {}).Commit("drop_columns");
  });
}

Result<Written> AlterColumns(const SnapshotPtr& base, std::span<const ColumnAlteration> alterations,
                             const ProgressCallback& progress) {
  return Restarting(base, [&](const SnapshotPtr& table) -> Result<Written> {
    FieldEdit root;
    for (const auto& [path, name, type, nullable] : alterations) {
      ARROW_ASSIGN_OR_RAISE(FieldEdit * edit, EditAt(root, table->schema()->fields(), path));
      if (!name && !type && !nullable) {
        return InvalidInput("give '", path, "' a name, a data_type or nullable");
      }
      if ((name && edit->name) || (type && edit->type) || (nullable && edit->nullable)) {
        return InvalidInput("'", path, "' is altered twice");
      }
      if (name) edit->name = name;
      if (type) edit->type = type;
      if (nullable) edit->nullable = nullable;
    }
    return ColumnsEdit(table, std::move(root), progress).Commit("alter_columns");
  });
}

}  // namespace pilum
