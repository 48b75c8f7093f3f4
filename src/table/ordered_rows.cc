#include "table/ordered_rows.h"

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/datum.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "base/exit_gate.h"
#include "base/interrupt.h"
#include "filter/arrow_functions.h"
#include "filter/extension_types.h"
#include "filter/json_order.h"
#include "table/computed_columns.h"
#include "table/take.h"

namespace pilum {
namespace {

constexpr int64_t kOrderedBatchRows = 8192;

std::string SortColumnName(size_t key) { return Concat("_order_by[", key, "]"); }

// Integers that are ordered as the floats with these bits are. Arrow would put NaN beside the
// nulls, whatever the direction.
template <typename ArrowInteger>
std::shared_ptr<arrow::Array> InTotalOrder(const arrow::Array& floats) {
  using Integer = typename ArrowInteger::c_type;
  const auto* bits = floats.data()->GetValues<Integer>(1, 0);
  std::vector<Integer> ordered(floats.offset() + floats.length());
  for (int64_t i = floats.offset(); i < std::ssize(ordered); ++i) {
    ordered[i] = bits[i] < 0 ? bits[i] ^ std::numeric_limits<Integer>::max() : bits[i];
  }
  return std::make_shared<arrow::NumericArray<ArrowInteger>>(
      floats.length(), arrow::Buffer::FromVector(std::move(ordered)), floats.null_bitmap(),
      floats.null_count(), floats.offset());
}

// Values that Arrow sorts in the order that we want, and can join however many there are.
Result<std::shared_ptr<arrow::Array>> Sortable(const std::shared_ptr<arrow::Array>& values) {
  switch (values->type_id()) {
    case arrow::Type::EXTENSION:
      if (IsJson(*values->type())) return JsonSortKeys(*values);
      return Sortable(static_cast<const arrow::ExtensionArray&>(*values).storage());
    case arrow::Type::HALF_FLOAT:
      return InTotalOrder<arrow::Int16Type>(*values);
    case arrow::Type::FLOAT:
      return InTotalOrder<arrow::Int32Type>(*values);
    case arrow::Type::DOUBLE:
      return InTotalOrder<arrow::Int64Type>(*values);
    case arrow::Type::DECIMAL32:
      return values->View(arrow::int32());
    case arrow::Type::DECIMAL64:
      return values->View(arrow::int64());
    case arrow::Type::NA:
      return arrow::compute::Cast(*values, arrow::int8());
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return arrow::compute::Cast(*values, arrow::large_binary());
    default:
      return values;
  }
}

Status CheckHaveOrder(const arrow::Schema& schema, std::span<const SortKey> keys) {
  for (size_t i = 0; i < keys.size(); ++i) {
    const arrow::DataType& type = *schema.GetFieldByName(SortColumnName(i))->type();
    if (!arrow::is_nested(type.id()) && !arrow::is_interval(type.id())) continue;
    return InvalidInput("cannot order by '", keys[i].column, "', whose type is ", TypeName(type),
                        "; order by a path into it, or by a computed column");
  }
  return LoadFunctions();
}

Result<std::shared_ptr<arrow::RecordBatch>> SortableBatch(const arrow::RecordBatch& batch) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (int i = 0; i < batch.num_columns(); ++i) {
    ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), Sortable(batch.column(i)));
    fields.push_back(arrow::field(batch.column_name(i), arrays.back()->type()));
  }
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), batch.num_rows(),
                                  std::move(arrays));
}

std::vector<arrow::compute::SortKey> ArrowSortKeys(std::span<const SortKey> keys) {
  using arrow::compute::NullPlacement;
  using arrow::compute::SortOrder;
  std::vector<arrow::compute::SortKey> converted;
  for (size_t i = 0; i < keys.size(); ++i) {
    converted.emplace_back(SortColumnName(i),
                           keys[i].ascending ? SortOrder::Ascending : SortOrder::Descending,
                           keys[i].nulls_first ? NullPlacement::AtStart : NullPlacement::AtEnd);
  }
  return converted;
}

// Ties keep their order.
Result<std::shared_ptr<arrow::Array>> SortedPositions(
    const std::shared_ptr<arrow::RecordBatch>& sortable, std::span<const SortKey> keys) {
  return arrow::compute::SortIndices(arrow::Datum(sortable),
                                     arrow::compute::SortOptions(ArrowSortKeys(keys)));
}

// The first `count` rows in order, with ties by `_rowid`.
Result<std::shared_ptr<arrow::RecordBatch>> FirstInOrder(const arrow::RecordBatchVector& sortable,
                                                         std::span<const SortKey> keys,
                                                         int64_t count) {
  ARROW_ASSIGN_OR_RAISE(const auto rows, arrow::ConcatenateRecordBatches(sortable));
  arrow::compute::SelectKOptions options(count, ArrowSortKeys(keys));
  options.sort_keys.emplace_back(kRowIdColumn);
  ARROW_ASSIGN_OR_RAISE(const auto positions, arrow::compute::SelectKUnstable(rows, options));
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum first, arrow::compute::Take(rows, positions));
  return first.record_batch();
}

// The ids at positions [begin, end) of the order. `scan` gives the sort columns and `_rowid`.
Result<std::vector<RowId>> OrderedIds(arrow::RecordBatchReader& scan, std::span<const SortKey> keys,
                                      int64_t begin, int64_t end) {
  // Dropping rows costs time for each that is kept, so it waits until most can go.
  const int64_t most_held = std::max(4 * end, kOrderedBatchRows);
  arrow::RecordBatchVector held;  // equal keys are always in the order of their ids
  int64_t count = 0;
  for (const auto& next : scan) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, next);
    ARROW_ASSIGN_OR_RAISE(held.emplace_back(), SortableBatch(*batch));
    count += batch->num_rows();
    if (count <= most_held) continue;
    ARROW_ASSIGN_OR_RAISE(auto first, FirstInOrder(held, keys, end));
    held = {std::move(first)};
    count = end;
  }
  ARROW_ASSIGN_OR_RAISE(const auto rows, arrow::ConcatenateRecordBatches(held));
  held.clear();
  ARROW_ASSIGN_OR_RAISE(const auto positions, SortedPositions(rows, keys));
  const auto* position = positions->data()->GetValues<uint64_t>(1);
  const auto* id = rows->GetColumnByName(kRowIdColumn)->data()->GetValues<RowId>(1);
  std::vector<RowId> ids(end - begin);
  for (int64_t i = begin; i < end; ++i) ids[i - begin] = id[position[i]];
  return ids;
}

class TakingReader final : public arrow::RecordBatchReader {
 public:
  TakingReader(SnapshotPtr snapshot, std::vector<RowId> ids, Projection projection,
               std::shared_ptr<arrow::Schema> schema)
      : snapshot_(std::move(snapshot)),
        ids_(std::move(ids)),
        projection_(std::move(projection)),
        schema_(std::move(schema)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    const DelayExit reading;  // an exported stream is read outside any call of the bindings
    *batch = nullptr;
    const int64_t count = std::min(batch_rows_, std::ssize(ids_) - done_);
    if (count == 0) return Status::OK();
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    const auto taken = TakeRows(*snapshot_, std::span(ids_).subspan(done_, count), projection_);
    if (count > 1 && KindOf(taken.status()) == ErrorKind::kInvalidInput) {
      batch_rows_ = count / 2;  // the rows hold too much for one array
      return ReadNext(batch);
    }
    ARROW_ASSIGN_OR_RAISE(const auto rows, taken);
    ARROW_ASSIGN_OR_RAISE(*batch, rows->CombineChunksToBatch());
    done_ += count;
    return Status::OK();
  }

 private:
  SnapshotPtr snapshot_;
  std::vector<RowId> ids_;
  Projection projection_;
  std::shared_ptr<arrow::Schema> schema_;
  int64_t batch_rows_ = kOrderedBatchRows;
  int64_t done_ = 0;
};

// The SQL of each key, under the name of its sort column.
Result<Projection> SortColumns(const arrow::Schema& schema, const Projection& result,
                               std::span<const SortKey> keys) {
  Projection projection = {.columns = std::vector<std::string>()};
  for (size_t i = 0; i < keys.size(); ++i) {
    const std::string& name = keys[i].column;
    const bool is_stored = schema.GetFieldIndex(name) >= 0;
    const bool is_computed = !is_stored && result.computed.contains(name);
    // Binding judges the paths, and names such as `_rowid`.
    if (!is_stored && !is_computed && !name.starts_with('_') && !IsPath(schema, name)) {
      return InvalidInput("there is no column '", name, "' to order by");
    }
    projection.columns->push_back(SortColumnName(i));
    projection.computed[SortColumnName(i)] =
        is_computed ? result.computed.at(name) : ColumnSql(schema, name);
  }
  return projection;
}

}  // namespace

Result<std::shared_ptr<arrow::RecordBatchReader>> ScanOrdered(const SnapshotPtr& snapshot,
                                                              const RowSet& rows,
                                                              const ScanOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const auto columns, ComputedColumns::Make(*snapshot, options.projection));
  ARROW_ASSIGN_OR_RAISE(const auto no_rows, TakeRows(*snapshot, {}, columns.stored()));
  ARROW_ASSIGN_OR_RAISE(Projection keys,
                        SortColumns(*snapshot->schema(), options.projection, options.order_by));
  keys.with_row_id = true;
  ARROW_ASSIGN_OR_RAISE(const auto scan, ScanColumns(*snapshot, rows, keys));
  ARROW_RETURN_NOT_OK(CheckHaveOrder(*scan->schema(), options.order_by));

  std::vector<RowId> ids;
  const int64_t count = std::min(rows.count() - options.offset, options.limit.value_or(INT64_MAX));
  if (count > 0) {
    ARROW_ASSIGN_OR_RAISE(
        ids, OrderedIds(*scan, options.order_by, options.offset, options.offset + count));
  }
  return columns.Compute(std::make_shared<TakingReader>(snapshot, std::move(ids), columns.stored(),
                                                        no_rows->schema()));
}

Result<Projection> WithSortColumns(const arrow::Schema& schema, Projection projection,
                                   std::span<const SortKey> keys) {
  ARROW_ASSIGN_OR_RAISE(const Projection added, SortColumns(schema, projection, keys));
  std::vector<std::string> names = projection.columns.value_or(schema.field_names());
  for (const auto& [name, sql] : added.computed) {
    names.push_back(name);
    projection.computed[name] = sql;
  }
  projection.columns = std::move(names);
  return projection;
}

Result<std::shared_ptr<arrow::Table>> SortByColumns(std::shared_ptr<arrow::Table> table,
                                                    std::span<const SortKey> keys) {
  ARROW_RETURN_NOT_OK(CheckHaveOrder(*table->schema(), keys));
  ARROW_ASSIGN_OR_RAISE(const auto rows, table->CombineChunksToBatch());
  std::vector<int> sort_columns;
  for (size_t i = 0; i < keys.size(); ++i) {
    const std::string name = SortColumnName(i);
    sort_columns.push_back(rows->schema()->GetFieldIndex(name));
    ARROW_ASSIGN_OR_RAISE(table, table->RemoveColumn(table->schema()->GetFieldIndex(name)));
  }
  ARROW_ASSIGN_OR_RAISE(const auto values, rows->SelectColumns(sort_columns));
  ARROW_ASSIGN_OR_RAISE(const auto sortable, SortableBatch(*values));
  ARROW_ASSIGN_OR_RAISE(const auto positions, SortedPositions(sortable, keys));
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum sorted, arrow::compute::Take(table, positions));
  return sorted.table();
}

}  // namespace pilum
