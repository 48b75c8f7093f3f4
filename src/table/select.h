// Finds the rows that match a filter.
#pragma once

#include "base/row_set.h"
#include "pilum/filter.h"
#include "table/snapshot.h"

namespace pilum {

// The live rows that match; all live rows for an empty filter.
Result<RowSet> SelectRows(const Snapshot& snapshot, const Filter& filter);

}  // namespace pilum
