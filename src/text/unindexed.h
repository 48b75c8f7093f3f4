// Rows that no index covers are inverted when they are first searched, into parts that the handle
// keeps. So they score as they will once they are indexed, and only new rows cost anything again.
#pragma once

#include <string>
#include <vector>

#include "table/snapshot.h"
#include "text/analyzer.h"
#include "text/part.h"

namespace pilum {

// Parts that have all live rows from `begin` on, and maybe rows that were deleted since.
Result<std::vector<TextPartPtr>> UnindexedParts(const Snapshot& snapshot, const std::string& column,
                                                RowId begin, const TextSettings& settings);

}  // namespace pilum
