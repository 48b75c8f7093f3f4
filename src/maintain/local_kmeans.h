// k-means over a part of an index, in which most centroids stay where they are.
#pragma once

#include <cstdint>
#include <vector>

#include "base/matrix.h"
#include "base/status.h"
#include "maintain/region.h"

namespace pilum {

struct Reclustering {
  std::vector<bool> replaced;  // by partition: whether it gives way to the new centroids
  Clustering added;
};

// Splits and joins as planned, and runs Lloyd passes over the partitions involved. A neighbour that
// would lose enough of its entries to them is replaced too. The result does not depend on threads.
Result<Reclustering> Recluster(const PartitionTable& table, const Rebalancing& plan, Region region,
                               int threads);

}  // namespace pilum
