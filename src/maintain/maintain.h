// Compaction, indexes and clean-up in one, each as far as it pays.
#pragma once

#include <functional>

#include "pilum/maintenance.h"
#include "table/snapshot.h"

namespace pilum {

Status CheckMaintainOptions(std::chrono::microseconds older_than, const Resources& resources);

// Works on the latest version of the dataset of `known`, and passes each version that it finds or
// makes to `reached`. A step that fails does not hold up the others; the first error is returned.
// Clean-up spares the versions that the family of `known` is reading.
Result<MaintainReport> Maintain(SnapshotPtr known, const MaintainOptions& options,
                                const Resources& resources,
                                const std::function<void(const SnapshotPtr&)>& reached);

}  // namespace pilum
