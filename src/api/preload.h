#pragma once

#include "table/snapshot.h"

namespace pilum {

// On object storage, loads all that a query needs besides runs and rows: the deletions, the layout
// of each fragment, each index's metadata, and page checksums. It fails only if it is
// interrupted: what is damaged is reported to whoever comes to need it.
Status Preload(const Snapshot& snapshot);

}  // namespace pilum
