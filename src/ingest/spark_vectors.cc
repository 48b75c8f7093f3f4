#include "ingest/spark_vectors.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>

#include "ingest/list_rows.h"

namespace pilum {
namespace {

enum SparkField { kSparkKind, kSparkSize, kSparkIndices, kSparkValues };

template <typename ArrayType>
const ArrayType& SparkPart(const arrow::Array& vectors, SparkField field) {
  return static_cast<const ArrayType&>(
      *static_cast<const arrow::StructArray&>(vectors).field(field));
}

bool IsSparse(const arrow::Array& vectors, int64_t row) {
  return SparkPart<arrow::Int8Array>(vectors, kSparkKind).Value(row) == 0;
}

}  // namespace

bool IsSparkVectorType(const arrow::DataType& type) {
  if (type.id() != arrow::Type::STRUCT || type.num_fields() != 4) return false;
  const auto is = [&](SparkField place, const char* name, arrow::Type::type id, bool list) {
    const arrow::DataType& part = *type.field(place)->type();
    return type.field(place)->name() == name && IsAnyList(part) == list &&
           (list ? ItemType(part) : part).id() == id;
  };
  return is(kSparkKind, "type", arrow::Type::INT8, false) &&
         is(kSparkSize, "size", arrow::Type::INT32, false) &&
         is(kSparkIndices, "indices", arrow::Type::INT32, true) &&
         is(kSparkValues, "values", arrow::Type::DOUBLE, true);
}

int64_t SparkVectorLength(const arrow::Array& vectors, int64_t row) {
  if (vectors.IsNull(row)) return 0;
  if (IsSparse(vectors, row)) return SparkPart<arrow::Int32Array>(vectors, kSparkSize).Value(row);
  return ListRows(*SparkPart<arrow::Array>(vectors, kSparkValues).data())[row].size;
}

Result<ArrayPtr> DenseSparkVectors(const arrow::Array& vectors) {
  const ListRows indices(*SparkPart<arrow::Array>(vectors, kSparkIndices).data());
  const ListRows values(*SparkPart<arrow::Array>(vectors, kSparkValues).data());
  const auto numbers = std::make_shared<arrow::DoubleBuilder>();
  arrow::ListBuilder lists(arrow::default_memory_pool(), numbers);
  std::vector<double> dense;
  for (int64_t row = 0; row < vectors.length(); ++row) {
    ARROW_RETURN_NOT_OK(lists.Append(vectors.IsValid(row)));
    if (vectors.IsNull(row)) continue;
    const int64_t length = SparkVectorLength(vectors, row);
    const bool sparse = IsSparse(vectors, row);
    bool whole = length >= 0 && length <= kMaxDimension &&
                 (!sparse || indices[row].size == values[row].size);
    dense.assign(static_cast<size_t>(whole ? length : 0), 0);
    for (int64_t i = 0; whole && i < values[row].size; ++i) {
      const int64_t place =
          sparse ? indices.items().GetValues<int32_t>(1)[indices[row].begin + i] : i;
      whole = place >= 0 && place < length && values.items().IsValid(values[row].begin + i);
      if (whole)
        dense[static_cast<size_t>(place)] =
            values.items().GetValues<double>(1)[values[row].begin + i];
    }
    if (!whole) return InvalidInput("a Spark vector of size ", length, " is malformed or too long");
    ARROW_RETURN_NOT_OK(numbers->AppendValues(dense));
  }
  return lists.Finish();
}

}  // namespace pilum
