// Changes values of the rows that match a filter.
#pragma once

#include "edit/new_rows.h"
#include "pilum/changes.h"

namespace pilum {

// Applies to the latest version. Each row is written again under a new id, as in an upsert. The
// parameters of `where` serve the assignments first. An empty `where` matches every row.
Result<Written> UpdateRows(const SnapshotPtr& base, const Assignments& assignments,
                           const Filter& where);

}  // namespace pilum
