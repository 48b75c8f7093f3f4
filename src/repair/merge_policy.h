// Deciding which runs to rewrite along with an index's new entries.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ivf/partition_table.h"

namespace pilum {

// The segments that have runs, oldest first.
std::vector<int64_t> SegmentsOf(const PartitionTable& table);

// In each partition, the runs of one segment and all later ones.
struct Merges {
  static constexpr int64_t kNone = INT64_MAX;

  std::vector<int64_t> first_segment;  // by partition
  int64_t num_runs = 0;
  int64_t kept = 0;    // live entries in those runs
  int64_t purged = 0;  // the others

  bool Includes(size_t partition, const Run& run) const {
    return run.segment >= first_segment[partition];
  }
};

// `added` counts each partition's new entries. Takes the newest `num_segments` segments if that is
// given. Otherwise it keeps partitions at two runs, the segments few, and both runs and files
// mostly alive.
Merges ChooseMerges(const PartitionTable& table, std::span<const int64_t> added,
                    std::optional<int64_t> num_segments);

}  // namespace pilum
