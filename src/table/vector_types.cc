#include "table/vector_types.h"

#include <arrow/type.h>

#include <utility>

namespace pilum {

std::optional<ValueType> ValueTypeOf(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::HALF_FLOAT:
      return ValueType::kFloat16;
    case arrow::Type::FLOAT:
      return ValueType::kFloat32;
    case arrow::Type::DOUBLE:
      return ValueType::kFloat64;
    case arrow::Type::INT8:
      return ValueType::kInt8;
    case arrow::Type::UINT8:
      return ValueType::kUInt8;
    default:
      return std::nullopt;
  }
}

std::optional<VectorType> VectorTypeOf(const arrow::DataType& type) {
  const bool multi = type.id() == arrow::Type::LIST;
  const arrow::DataType& vector = multi ? *type.field(0)->type() : type;
  if (vector.id() != arrow::Type::FIXED_SIZE_LIST) return std::nullopt;
  const int dimension = static_cast<const arrow::FixedSizeListType&>(vector).list_size();
  const std::optional<ValueType> value_type = ValueTypeOf(*vector.field(0)->type());
  if (!value_type || dimension < 1 || dimension > kMaxDimension) return std::nullopt;
  return VectorType{*value_type, dimension, multi};
}

std::shared_ptr<arrow::DataType> ArrowValueType(ValueType type) {
  switch (type) {
    case ValueType::kFloat16:
      return arrow::float16();
    case ValueType::kFloat32:
      return arrow::float32();
    case ValueType::kFloat64:
      return arrow::float64();
    case ValueType::kInt8:
      return arrow::int8();
    default:
      return arrow::uint8();
  }
}

std::shared_ptr<arrow::DataType> ArrowVectorType(VectorType type) {
  auto vector = arrow::fixed_size_list(ArrowValueType(type.value_type), type.dimension);
  return type.multi ? arrow::list(std::move(vector)) : vector;
}

}  // namespace pilum
