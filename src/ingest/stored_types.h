// Which Arrow types a dataset stores, and how the others are unwrapped.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <optional>
#include <string_view>

#include "base/status.h"
#include "base/vector_type.h"

namespace pilum {

using TypePtr = std::shared_ptr<arrow::DataType>;
using ArrayPtr = std::shared_ptr<arrow::Array>;

std::optional<ValueType> ValueTypeOf(const arrow::DataType& type);
TypePtr ArrowValueType(ValueType type);

// The inverse of VectorTypeOf.
TypePtr ArrowVectorType(VectorType type);

// Strips the outermost dictionary, run-end encoding or extension. A tensor with two axes becomes
// a list of its rows, and any other tensor a flat list.
TypePtr Unwrap(const TypePtr& type);
Result<ArrayPtr> Unwrap(const ArrayPtr& array);

// The type that holds the same values with no wrapper or view at any depth.
Result<TypePtr> PlainType(const TypePtr& type, std::string_view column);

}  // namespace pilum
