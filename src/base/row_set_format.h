// Reading a stored RowSet whose ids have a known bound.
#pragma once

#include <string_view>

#include "base/row_set.h"

namespace pilum {

// As RowSet::Parse, and also Corrupt if an id is not below `end`. A few bytes can stand for a set
// that takes many megabytes, so a set that reaches far past `end` is refused before it is built.
arrow::Result<RowSet> ParseRowSetBelow(std::string_view bytes, RowId end);

}  // namespace pilum
