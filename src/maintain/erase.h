// Removes every byte of the deleted rows and dropped columns from a dataset.
#pragma once

#include "pilum/resources.h"
#include "pilum/table_options.h"
#include "table/snapshot.h"

namespace pilum {

// See Dataset::EraseDeleted. `base` is the latest version.
Result<CleanupReport> EraseDeleted(const SnapshotPtr& base, const Resources& resources);

}  // namespace pilum
