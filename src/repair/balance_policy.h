// Deciding which partitions to split, join or recentre.
#pragma once

#include <cstdint>
#include <vector>

#include "repair/merge_policy.h"
#include "repair/survey.h"

namespace pilum {

// A partition is too small below this share of the target size.
inline constexpr double kJoinBelow = 0.25;

struct Rebalancing {
  static constexpr int64_t kUntouched = -1;

  // By partition, how many take its place: 0 joins it to its neighbours, 1 recentres it.
  std::vector<int64_t> pieces;
  double target_size = 0;
  bool fixed_count = false;  // the user gave the number of partitions, so joins pay for splits
  // What a join may add to the loss. A small partition that lies far from all others is kept.
  double join_allowance = 0;
  // How many more entries may be rewritten to improve the result, beyond those that must be.
  double spare = 0;
  bool thorough = false;  // so little is to be done that it can be done twice over
  bool sow = false;       // whether to try new centroids among the newest entries

  int64_t splits = 0;
  int64_t joins = 0;
  int64_t recentres = 0;

  bool empty() const { return splits + joins + recentres == 0; }
};

// Only partitions that have changed since they were placed are judged by their size: k-means leaves
// some uneven, and one that could not be split is not tried again until it changes much more.
// `merges` are those that the call would make in any case.
Rebalancing ChooseRebalancing(const Survey& survey, const Merges& merges);

}  // namespace pilum
