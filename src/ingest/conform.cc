#include "ingest/conform.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <deque>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "ingest/batch_stream.h"
#include "ingest/convert_values.h"
#include "ingest/convert_vectors.h"
#include "ingest/infer_schema.h"
#include "ingest/list_rows.h"

namespace pilum {
namespace {

using SchemaPtr = std::shared_ptr<arrow::Schema>;

constexpr int64_t kMaxSliceRows = 65536;
constexpr int64_t kMaxSliceBytes = 4 * kBatchBytes;
constexpr int64_t kAssumedVectorsPerRow = 32;

Status CheckColumnNames(const arrow::Schema& schema) {
  if (schema.num_fields() == 0) return InvalidInput("the data has no columns");
  std::unordered_set<std::string_view> seen;
  for (const auto& field : schema.fields()) {
    const std::string& name = field->name();
    if (name == "_rowid" || name == "_distance") {
      return InvalidInput("the column name '", name, "' is reserved; rename or drop the column");
    }
    if (!seen.insert(name).second) return InvalidInput("two columns are named '", name, "'");
  }
  return Status::OK();
}

Result<std::shared_ptr<arrow::Field>> StoredField(const std::shared_ptr<arrow::Field>& field) {
  ARROW_ASSIGN_OR_RAISE(TypePtr type, PlainType(field->type(), field->name()));
  const bool nested = IsAnyList(*type) && IsAnyList(ItemType(*type));
  const arrow::DataType& inner = nested ? ItemType(*type) : *type;
  if (inner.id() != arrow::Type::FIXED_SIZE_LIST) return field->WithType(type);
  const auto value_type = ValueTypeOf(ItemType(inner));
  if (!value_type) return field->WithType(type);
  const int dimension = static_cast<const arrow::FixedSizeListType&>(inner).list_size();
  if (dimension < 1 || dimension > kMaxDimension) {
    return InvalidInput("column '", field->name(), "' has dimension ", dimension,
                        ", which is not between 1 and ", kMaxDimension);
  }
  // Another library's tensor type, which Arrow does not know here, travels as metadata.
  const bool foreign = field->HasMetadata() && field->metadata()->Contains("ARROW:extension:name");
  return (foreign ? field->RemoveMetadata() : field)
      ->WithType(ArrowVectorType({*value_type, dimension, nested}));
}

Result<SchemaPtr> StoredSchema(const arrow::Schema& schema, bool nullable_vectors) {
  arrow::FieldVector fields;
  for (const auto& given : schema.fields()) {
    ARROW_ASSIGN_OR_RAISE(auto field, StoredField(given));
    if (nullable_vectors && VectorTypeOf(*field->type())) field = field->WithNullable(true);
    fields.push_back(std::move(field));
  }
  return arrow::schema(std::move(fields), schema.metadata());
}

Status CheckColumnsMatch(const arrow::Schema& data, const arrow::Schema& target) {
  for (const auto& field : data.fields()) {
    if (target.GetFieldIndex(field->name()) >= 0) continue;
    std::string names;
    for (const auto& name : target.field_names()) names += (names.empty() ? "" : ", ") + name;
    return InvalidInput("the data has a column '", field->name(),
                        "' that the schema does not; its columns are ", names);
  }
  for (const auto& field : target.fields()) {
    if (!field->nullable() && data.GetFieldIndex(field->name()) < 0) {
      return InvalidInput("the data has no column '", field->name(), "', which cannot be null");
    }
  }
  return Status::OK();
}

// Later steps index by the stream's schema, so a batch that strays from it must not reach them.
ReaderPtr CheckedStream(const ReaderPtr& data) {
  const SchemaPtr schema = data->schema();
  return MakeBatchStream(schema, [data, schema]() -> Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(BatchPtr batch, data->Next());
    if (batch == nullptr) return batch;
    if (!batch->schema()->Equals(*schema)) {
      return InvalidInput("a batch has other columns or types than the stream that holds it");
    }
    ARROW_RETURN_NOT_OK(batch->Validate());
    return batch;
  });
}

// Bounds the memory that converting one huge batch would take.
int64_t SliceRows(const arrow::Schema& schema) {
  int64_t row_bytes = 1;
  for (const auto& field : schema.fields()) {
    if (const auto type = VectorTypeOf(*field->type())) {
      row_bytes +=
          static_cast<int64_t>(type->vector_bytes()) * (type->multi ? kAssumedVectorsPerRow : 1);
    }
  }
  return std::clamp<int64_t>(kMaxSliceBytes / row_bytes, 1, kMaxSliceRows);
}

struct Conformer {
  ReaderPtr data;
  std::deque<BatchPtr> pending;
  SchemaPtr schema;
  BadVectors on_bad_vectors;
  bool inferred;
  int64_t slice_rows = SliceRows(*schema);
  int64_t first_row = 0;  // of the next slice, counted over the whole input

  Result<BatchPtr> operator()() {
    if (pending.empty()) {
      ARROW_ASSIGN_OR_RAISE(BatchPtr batch, data->Next());
      if (batch == nullptr) return batch;
      pending.push_back(std::move(batch));
    }
    BatchPtr slice = std::move(pending.front());
    pending.pop_front();
    if (slice->num_rows() > slice_rows) {
      pending.push_front(slice->Slice(slice_rows));
      slice = slice->Slice(0, slice_rows);
    }
    ARROW_ASSIGN_OR_RAISE(BatchPtr result, Convert(*slice));
    first_row += slice->num_rows();
    return result;
  }

  Result<BatchPtr> Convert(const arrow::RecordBatch& batch) const {
    arrow::ArrayVector columns;
    std::vector<int64_t> dropped;
    for (const auto& field : schema->fields()) {
      ARROW_ASSIGN_OR_RAISE(auto column, ConvertColumn(batch, *field, dropped));
      columns.push_back(std::move(column));
    }
    std::sort(dropped.begin(), dropped.end());
    BatchPtr result = arrow::RecordBatch::Make(schema, batch.num_rows(), std::move(columns));
    ARROW_RETURN_NOT_OK(CheckNulls(*result, dropped));
    if (dropped.empty()) return result;
    ARROW_ASSIGN_OR_RAISE(const auto keep, arrow::AllocateBitmap(batch.num_rows()));
    std::fill_n(keep->mutable_data(), keep->size(), 0xff);
    for (const int64_t row : dropped) arrow::bit_util::ClearBit(keep->mutable_data(), row);
    const ArrayPtr mask = std::make_shared<arrow::BooleanArray>(batch.num_rows(), keep);
    ARROW_ASSIGN_OR_RAISE(const auto kept, arrow::compute::Filter(result, mask));
    return kept.record_batch();
  }

  Result<ArrayPtr> ConvertColumn(const arrow::RecordBatch& batch, const arrow::Field& field,
                                 std::vector<int64_t>& dropped) const {
    const ArrayPtr given = batch.GetColumnByName(field.name());
    if (given == nullptr) return arrow::MakeArrayOfNull(field.type(), batch.num_rows());
    const auto type = VectorTypeOf(*field.type());
    if (!type) return ConvertValues(given, field, first_row);
    const VectorTarget target{field.name(), *type, on_bad_vectors, inferred};
    ARROW_ASSIGN_OR_RAISE(auto converted, ConvertVectors(given, target, first_row));
    if (on_bad_vectors == BadVectors::kDrop) {
      dropped.insert(dropped.end(), converted.bad_rows.begin(), converted.bad_rows.end());
    }
    return std::move(converted.vectors);
  }

  Status CheckNulls(const arrow::RecordBatch& batch, const std::vector<int64_t>& dropped) const {
    for (int i = 0; i < batch.num_columns(); ++i) {
      const ArrayPtr column = batch.column(i);
      if (schema->field(i)->nullable() || column->null_count() == 0) continue;
      for (int64_t row = 0; row < batch.num_rows(); ++row) {
        if (column->IsNull(row) && !std::binary_search(dropped.begin(), dropped.end(), row)) {
          return InvalidInput("column '", batch.column_name(i), "', row ", first_row + row,
                              ": the column cannot be null");
        }
      }
    }
    return Status::OK();
  }
};

}  // namespace

Result<ReaderPtr> Conform(ReaderPtr data, SchemaPtr target, BadVectors on_bad_vectors) {
  if (data == nullptr) return InvalidInput("there is no data to write");
  ARROW_RETURN_NOT_OK(CheckColumnNames(*data->schema()));
  data = CheckedStream(data);
  std::deque<BatchPtr> leading;
  const bool inferred = target == nullptr;
  if (inferred) {
    ARROW_ASSIGN_OR_RAISE(target, InferSchema(*data, leading));
  }
  ARROW_RETURN_NOT_OK(CheckColumnNames(*target));
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema,
                        StoredSchema(*target, inferred && on_bad_vectors == BadVectors::kNull));
  ARROW_RETURN_NOT_OK(CheckColumnsMatch(*data->schema(), *schema));
  return MakeBatchStream(
      schema, Conformer{std::move(data), std::move(leading), schema, on_bad_vectors, inferred});
}

}  // namespace pilum
