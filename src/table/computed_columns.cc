#include "table/computed_columns.h"

#include <arrow/array/builder_primitive.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/exit_gate.h"
#include "filter/arrow_functions.h"
#include "table/scan.h"
#include "table/take.h"

namespace pilum {
namespace {

std::string InBackticks(std::string_view name) {
  std::string sql = "`";
  for (const char c : name) sql.append(c == '`' ? 2 : 1, c);
  return sql + '`';
}

bool IsStar(const arrow::Schema& schema, const std::string& name) {
  return name == "*" && schema.GetFieldIndex(name) < 0;
}

// The names of the result, with "*" spelt out.
Result<std::vector<std::string>> ResultNames(const arrow::Schema& schema,
                                             const Projection& projection) {
  std::vector<std::string> names;
  for (const std::string& name : projection.columns.value_or(schema.field_names())) {
    if (IsStar(schema, name) && !projection.computed.contains(name)) {
      for (const auto& field : schema.fields()) names.push_back(field->name());
    } else {
      names.push_back(name);
    }
  }
  std::set<std::string> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name).second) return InvalidInput("column '", name, "' is asked for twice");
  }
  if (projection.with_row_id && !seen.contains(kRowIdColumn)) names.emplace_back(kRowIdColumn);
  return names;
}

// SQL may repeat a column that the engine fills, but not take its name for something else.
Status CheckComputedNames(const Projection& projection, const arrow::Schema& filled) {
  for (const auto& [name, sql] : projection.computed) {
    if (filled.GetFieldIndex(name) >= 0) {
      if (sql != name) return InvalidInput("a computed column cannot be named '", name, "'");
    } else if (!projection.columns || std::ranges::count(*projection.columns, name) == 0) {
      return InvalidInput("the computed column '", name, "' is not among the columns");
    }
  }
  return Status::OK();
}

class ComputingReader final : public arrow::RecordBatchReader {
 public:
  ComputingReader(std::shared_ptr<arrow::RecordBatchReader> rows, ComputedColumns columns)
      : rows_(std::move(rows)), columns_(std::move(columns)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return columns_.schema(); }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    const DelayExit reading;  // an exported stream is read outside any call of the bindings
    *batch = nullptr;
    ARROW_ASSIGN_OR_RAISE(const auto stored, rows_->Next());
    return stored == nullptr ? Status::OK() : columns_.Compute(*stored).Value(batch);
  }

 private:
  std::shared_ptr<arrow::RecordBatchReader> rows_;
  ComputedColumns columns_;
};

// `table` has a row for each id but -1. This puts a row of nulls in the place of each of those.
Result<std::shared_ptr<arrow::Table>> WithNullRows(const std::shared_ptr<arrow::Table>& table,
                                                   std::span<const RowId> ids) {
  ARROW_RETURN_NOT_OK(LoadFunctions());
  arrow::Int64Builder positions;
  int64_t next = 0;
  for (const RowId id : ids) {
    ARROW_RETURN_NOT_OK(id == -1 ? positions.AppendNull() : positions.Append(next++));
  }
  ARROW_ASSIGN_OR_RAISE(const auto indices, positions.Finish());
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum taken, arrow::compute::Take(table, indices));
  arrow::FieldVector fields = table->fields();
  for (auto& field : fields) field = field->WithNullable(true);
  return arrow::Table::Make(arrow::schema(std::move(fields), table->schema()->metadata()),
                            taken.table()->columns(), std::ssize(ids));
}

}  // namespace

bool IsPath(const arrow::Schema& schema, const std::string& name) {
  return name.find_first_of(".`") != std::string::npos && schema.GetFieldIndex(name) < 0;
}

std::string ColumnSql(const arrow::Schema& schema, std::string_view name) {
  if (schema.GetFieldIndex(std::string(name)) >= 0) return InBackticks(name);
  std::string sql;
  std::string step;
  bool quoted = false;
  for (size_t i = 0; i < name.size(); ++i) {
    if (quoted && name.substr(i, 2) == "``") {
      step += name[++i];
    } else if (name[i] == '`') {
      quoted = !quoted;
    } else if (name[i] == '.' && !quoted) {
      sql += InBackticks(std::exchange(step, "")) + '.';
    } else {
      step += name[i];
    }
  }
  return quoted ? InBackticks(name) : sql + InBackticks(step);
}

bool ComputedColumns::AreNeeded(const Snapshot& snapshot, const Projection& projection) {
  const auto needs_work = [&](const std::string& name) {
    return IsPath(*snapshot.schema(), name) || IsStar(*snapshot.schema(), name);
  };
  return !projection.computed.empty() ||
         (projection.columns && std::ranges::any_of(*projection.columns, needs_work));
}

Result<ComputedColumns> ComputedColumns::Make(const Snapshot& snapshot,
                                              const Projection& projection,
                                              const arrow::FieldVector& supplied) {
  const arrow::Schema& stored = *snapshot.schema();
  arrow::FieldVector known = supplied;
  known.push_back(arrow::field(kRowIdColumn, arrow::int64()));
  ARROW_RETURN_NOT_OK(CheckComputedNames(projection, arrow::Schema(known)));
  known.insert(known.begin(), stored.fields().begin(), stored.fields().end());
  const arrow::Schema readable(std::move(known));

  ComputedColumns columns;
  arrow::FieldVector fields;
  std::set<std::string> read;
  ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> names, ResultNames(stored, projection));
  for (const std::string& name : names) {
    const auto sql = projection.computed.find(name);
    const bool has_sql = sql != projection.computed.end();
    if (!has_sql && !IsPath(readable, name)) {
      if (readable.GetFieldIndex(name) < 0) return snapshot.FindColumn(name).status();
      fields.push_back(readable.GetFieldByName(name));
      columns.values_.emplace_back();
      read.insert(name);
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(
        ValueExpression value,
        ValueExpression::Make({.sql = has_sql ? sql->second : ColumnSql(readable, name)},
                              readable));
    fields.push_back(arrow::field(name, value.type()));
    read.insert(value.columns().begin(), value.columns().end());
    columns.values_.emplace_back(std::move(value));
  }
  for (const auto& field : supplied) read.erase(field->name());
  columns.stored_.columns.emplace(read.begin(), read.end());
  columns.schema_ = arrow::schema(std::move(fields), stored.metadata());
  return columns;
}

Result<std::shared_ptr<arrow::RecordBatch>> ComputedColumns::Compute(
    const arrow::RecordBatch& rows) const {
  arrow::ArrayVector arrays(values_.size());
  for (int i = 0; i < schema_->num_fields(); ++i) {
    if (const std::optional<ValueExpression>& value = values_[i]) {
      ARROW_ASSIGN_OR_RAISE(arrays[i], value->Evaluate(rows));
    } else {
      arrays[i] = rows.GetColumnByName(schema_->field(i)->name());
    }
  }
  return arrow::RecordBatch::Make(schema_, rows.num_rows(), std::move(arrays));
}

Result<std::shared_ptr<arrow::Table>> ComputedColumns::Compute(const arrow::Table& rows) const {
  ARROW_ASSIGN_OR_RAISE(const auto stored, rows.CombineChunksToBatch());
  ARROW_ASSIGN_OR_RAISE(const auto batch, Compute(*stored));
  return arrow::Table::Make(schema_, batch->columns(), batch->num_rows());
}

std::shared_ptr<arrow::RecordBatchReader> ComputedColumns::Compute(
    std::shared_ptr<arrow::RecordBatchReader> rows) const {
  return std::make_shared<ComputingReader>(std::move(rows), *this);
}

Result<std::shared_ptr<arrow::RecordBatchReader>> ScanColumns(const Snapshot& snapshot,
                                                              const RowSet& rows,
                                                              const Projection& projection) {
  if (!ComputedColumns::AreNeeded(snapshot, projection)) {
    return ScanRows(snapshot, rows, projection);
  }
  ARROW_ASSIGN_OR_RAISE(const auto columns, ComputedColumns::Make(snapshot, projection));
  ARROW_ASSIGN_OR_RAISE(auto stored, ScanRows(snapshot, rows, columns.stored()));
  return columns.Compute(std::move(stored));
}

Result<std::shared_ptr<arrow::Table>> TakeColumns(const Snapshot& snapshot,
                                                  std::span<const RowId> ids,
                                                  const Projection& projection) {
  if (!ComputedColumns::AreNeeded(snapshot, projection)) return TakeRows(snapshot, ids, projection);
  ARROW_ASSIGN_OR_RAISE(const auto columns, ComputedColumns::Make(snapshot, projection));
  std::vector<RowId> present(ids.begin(), ids.end());
  std::erase(present, -1);  // SQL could make a value out of a row of nulls
  ARROW_ASSIGN_OR_RAISE(const auto stored, TakeRows(snapshot, present, columns.stored()));
  ARROW_ASSIGN_OR_RAISE(auto table, columns.Compute(*stored));
  if (present.size() == ids.size()) return table;
  return WithNullRows(table, ids);
}

}  // namespace pilum
