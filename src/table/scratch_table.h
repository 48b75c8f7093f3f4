// Access to files of rows that belong to no version yet.
#pragma once

#include <memory>
#include <vector>

#include "table/manifest.h"
#include "table/snapshot.h"

namespace pilum {

// A version that was never committed, through which files of rows are read or written. Its field
// ids are 0, 1, ... unless they are given.
SnapshotPtr ScratchTable(const std::shared_ptr<Store>& store,
                         const std::shared_ptr<arrow::Schema>& schema,
                         std::vector<FragmentRecord> fragments = {},
                         std::vector<int32_t> field_ids = {});

}  // namespace pilum
