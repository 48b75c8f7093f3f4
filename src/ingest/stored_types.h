// Which Arrow types a dataset stores, and how the others are unwrapped.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string_view>

#include "base/status.h"
#include "table/vector_types.h"

namespace pilum {

using TypePtr = std::shared_ptr<arrow::DataType>;
using ArrayPtr = std::shared_ptr<arrow::Array>;

// Strips the outermost dictionary, run-end encoding or extension, but UUIDs and JSON stay what they
// are. A tensor with two axes becomes a list of its rows, and any other tensor a flat list.
TypePtr Unwrap(const TypePtr& type);
Result<ArrayPtr> Unwrap(const ArrayPtr& array);

// The type that holds the same values with no wrapper or view at any depth.
Result<TypePtr> PlainType(const TypePtr& type, std::string_view column);

// About how many bytes the values take in their plain type, in which a dictionary's are repeated.
int64_t PlainBytes(const arrow::ArraySpan& values);

}  // namespace pilum
