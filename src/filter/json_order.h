// Orders JSON values as the struct fields that they may have been.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "base/status.h"

namespace pilum {

// Bytes that sort as the values do: booleans, then numbers, then dates and timestamps, then other
// strings. JSON's null is null. InvalidInput for an array or an object.
Result<std::shared_ptr<arrow::Array>> JsonSortKeys(const arrow::Array& values);

}  // namespace pilum
