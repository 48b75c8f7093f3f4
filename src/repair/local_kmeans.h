// k-means over a part of an index, in which most centroids stay where they are.
#pragma once

#include <cstdint>
#include <vector>

#include "base/matrix.h"
#include "base/status.h"
#include "repair/region.h"

namespace pilum {

struct Reclustering {
  // What is assigned again. A partition that is released whole gives way to the new centroids.
  std::vector<Portion> released;
  Clustering added;
};

// Splits and joins as planned, tries new centroids among the newest entries, and refines all that
// are involved. A neighbour that would lose enough of its entries to them is replaced too, as far
// as the budget goes, or gives up its deltas. The result does not depend on threads.
Result<Reclustering> Recluster(const PartitionTable& table, const Rebalancing& plan, Region region,
                               int threads);

}  // namespace pilum
