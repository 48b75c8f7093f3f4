// Adds columns whose values a function computes, batch by batch.
#pragma once

#include "pilum/changes.h"
#include "table/snapshot.h"

namespace pilum {

// It commits on the latest version, whose rows have all been through the function. If it fails, the
// finished batches stay, and the same call goes on from them.
Result<SnapshotPtr> FillColumns(const SnapshotPtr& base, ColumnWorkers& function,
                                const FillOptions& options);

}  // namespace pilum
