// Converts an ordinary column, or refuses to if a value would change.
#pragma once

#include <cstdint>

#include "ingest/stored_types.h"

namespace pilum {

// Numbers convert to numbers, text to text, times to times, and so on through lists and structs;
// a column with only nulls converts to anything. `first_row` numbers the rows in messages.
Result<ArrayPtr> ConvertValues(const ArrayPtr& values, const arrow::Field& target,
                               int64_t first_row);

}  // namespace pilum
