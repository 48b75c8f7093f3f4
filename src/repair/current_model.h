// The model of an index as it is now. The stored one keeps the centroids of the last training,
// which rebalancing replaces in the partition table only.
#pragma once

#include <cstdint>
#include <vector>

#include "ivf/partition_table.h"

namespace pilum {

// The table's centroids with its quantizer. They keep their order, except that outliers come last,
// as in every model.
ModelPtr CurrentModel(const PartitionTable& table);

// Puts one value for each of the table's partitions into the order of that model.
std::vector<int64_t> InOrderOfCurrentModel(const PartitionTable& table,
                                           std::vector<int64_t> values);

}  // namespace pilum
