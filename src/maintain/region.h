// Reading the part of an index that a rebalance works on.
#pragma once

#include <cstdint>
#include <vector>

#include "index/sample.h"
#include "maintain/balance_policy.h"

namespace pilum {

// Sampled entries, new ones included, of the partitions to rebalance and of their neighbours.
struct Region {
  std::vector<const float*> vectors;
  std::vector<int32_t> partitions;  // where each is now
  double rate = 1;                  // the share of those partitions' entries that it holds
  std::vector<std::shared_ptr<const void>> owners;  // of the vectors
};

Result<Region> SampleRegion(const BuildContext& context, const Survey& survey,
                            const Rebalancing& plan);

// The live rows that have entries in the runs of the chosen partitions.
Result<RowSet> RowsOfPartitions(const BuildContext& context, const Survey& survey,
                                const std::vector<bool>& chosen);

}  // namespace pilum
