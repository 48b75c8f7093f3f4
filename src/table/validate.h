#pragma once

#include "table/snapshot.h"

namespace pilum {

// Reads every file of the version afresh and checks all its checksums, that every array is sound,
// and that each live row is stored exactly once. Corrupt names the first file that fails.
Status ValidateSnapshot(const Snapshot& snapshot);

}  // namespace pilum
