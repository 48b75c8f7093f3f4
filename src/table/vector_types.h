// The Arrow types of vector columns and their values.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <optional>

#include "base/vector_type.h"

namespace pilum {

std::optional<ValueType> ValueTypeOf(const arrow::DataType& type);
std::shared_ptr<arrow::DataType> ArrowValueType(ValueType type);

// How a column of this type stores vectors, or nothing if it is no vector column.
std::optional<VectorType> VectorTypeOf(const arrow::DataType& type);
std::shared_ptr<arrow::DataType> ArrowVectorType(VectorType type);

}  // namespace pilum
