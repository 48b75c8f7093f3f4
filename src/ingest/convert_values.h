// Converts an ordinary column, or refuses to if a value would change.
#pragma once

#include <cstdint>

#include "ingest/stored_types.h"

namespace pilum {

// Each value becomes the one of the target's type that a filter would find equal to it, and so on
// through lists, structs and maps; nulls convert to anything. `values` may be a union, whose
// members convert each on their own. Into JSON, text goes as it is and all else through ToJson.
// `first_row` numbers the rows in messages.
Result<ArrayPtr> ConvertValues(const ArrayPtr& values, const arrow::Field& target,
                               int64_t first_row);

}  // namespace pilum
