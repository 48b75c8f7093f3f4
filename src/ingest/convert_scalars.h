// Converts values that hold no others: numbers, text, bytes, UUIDs, JSON and times.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "ingest/stored_types.h"

namespace pilum {

// Whether some values of `from` can be stored as `to`.
bool ScalarsConvert(const arrow::DataType& from, const arrow::DataType& to);

// Makes the error for the value at a position.
using RefuseValueAt = std::function<Status(int64_t position, std::string_view cause)>;

// For types that ScalarsConvert accepts. `values` are unwrapped.
Result<ArrayPtr> ConvertScalars(const ArrayPtr& values, const TypePtr& type,
                                const RefuseValueAt& refuse);

}  // namespace pilum
