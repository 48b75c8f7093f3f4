// What takes the space under a dataset.
#pragma once

#include "pilum/maintenance.h"
#include "table/snapshot.h"

namespace pilum {

// It lists the dataset's folders, and reads only the version's lists of fragments.
Result<StorageStats> MeasureStorage(const Snapshot& version);

}  // namespace pilum
