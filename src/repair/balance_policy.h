// Deciding which partitions to split, join or recentre, from their statistics alone.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "repair/cost_model.h"

namespace pilum {

// Who chose the number of partitions.
enum class CountRule : uint8_t { kDefault, kTargetSize, kFixed };

struct BalanceFacts {
  std::span<const PartitionHealth> partitions;  // not all empty
  int64_t fresh_count = 1;                      // the partitions that a fresh build would have
  CountRule count_rule = CountRule::kDefault;
  // The squared distance from a partition's centroid to the nearest of those whose `pieces` are not
  // 0, or infinity. It takes a search, so it is asked only of candidates for a join.
  std::function<double(size_t partition, std::span<const int64_t> pieces)> gap;
};

struct Rebalancing {
  static constexpr int64_t kUntouched = -1;

  // By partition, how many take its place: 0 joins it to its neighbours, 1 recentres it.
  std::vector<int64_t> pieces;
  CostModel model;
  bool fixed_count = false;  // the user gave the number of partitions, so joins pay for splits
  double spare = 0;          // the entries of the budget that are left for neighbours
  int64_t seeded = 0;        // new centroids are tried among so many of the newest entries

  // Whether it is more than halved.
  bool IsCutUp(size_t partition) const { return pieces[partition] > 2; }

  int64_t splits() const;
  int64_t joins() const;
  int64_t recentres() const;
  int64_t steps() const { return splits() + joins() + recentres(); }
};

// Takes the steps that save more than their price, those that save most for their cost first, as
// far as the budget goes. Then it brings the number of partitions near to a fresh build's, by the
// steps that lose least.
//
// The budget is earned by the changes of the partitions that are replaced, whose count then starts
// again. So it holds over any sequence of calls, however small, with no account to store. Only the
// joins and splits that keep the number of partitions in bounds may go beyond it.
Rebalancing ChooseRebalancing(const BalanceFacts& facts);

}  // namespace pilum
