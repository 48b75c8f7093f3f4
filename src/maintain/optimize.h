// Brings indexes of any kind up to date.
#pragma once

#include <string>
#include <vector>

#include "pilum/index.h"
#include "pilum/index_options.h"
#include "pilum/resources.h"
#include "table/index_life.h"

namespace pilum {

// Validates the options, and returns the indexes that they name, each once.
Result<std::vector<std::string>> IndexesToOptimize(const Snapshot& snapshot,
                                                   const OptimizeOptions& options);

// If another writer changes the index first, it starts again from
// the latest version. A drop, overwrite or restore is CommitConflict.
Result<OptimizedIndex> OptimizeIndex(const SnapshotPtr& snapshot, const std::string& name,
                                     const OptimizeOptions& options, const Resources& resources,
                                     Handover handover = Handover::kCold);

}  // namespace pilum
