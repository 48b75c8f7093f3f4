// What a change to one partition saves queries, and what it costs to make. Weighing each split and
// join by such a model is the idea of Quake (Mohoney et al., OSDI 2025).
#pragma once

#include <algorithm>
#include <cstdint>

namespace pilum {

// One partition, as it would be with its new entries and without its deleted ones.
struct PartitionHealth {
  int64_t size = 0;
  int64_t added = 0;
  int64_t changes = 0;  // entries that came or went since its centroid was placed
  double loss = 0;
  double offset_loss = 0;  // the part of the loss that a centroid at the mean would not have
  // The new entries and those of its deltas, at most `changes`, and the share of their loss that is
  // due to their all lying to one side. Without drift that is about 1 / recent.
  int64_t recent = 0;
  double recent_bias = 0;
};

// Queries are taken to be like the entries. So a partition is probed in proportion to its size, and
// n entries cost n * n / target_size to scan. Each partition also costs target_size to route to and
// to probe, which makes that the best size. Loss adds to both: the farther entries lie from their
// centroid, the more partitions a query must probe to find them.
//
// Savings are in entries: 1 is what one entry of a fresh build costs queries to scan.
struct CostModel {
  double target_size = 1;
  double average_loss = 0;  // of an entry
  double recent_share = 0;  // of all entries
  // From 0 to 1: how far the index can still afford smaller partitions where new rows gather.
  double headroom = 1;

  // The share of its recent entries that came beyond what the rest of the index and chance explain.
  double Surge(const PartitionHealth& health) const;

  // The best size for a partition with that surge.
  double BestSize(double surge) const;

  // The number of partitions in which so many entries cost least.
  int64_t BestPieces(double size, double surge = 0) const;

  // Of giving so many entries to other partitions. `gap` is the squared distance from their
  // centroid to the nearest other, so a small partition that lies far from all is best kept.
  double JoinSaving(double size, double gap) const;

  // Of putting `pieces` partitions in the place of this one: 0 joins it, and 1 recentres it.
  double Saving(const PartitionHealth& health, int64_t pieces, double gap = 0) const;

  // The entries that replacing a partition counts as. A small one takes as much work as a full
  // one, in neighbours to read and a centroid to store.
  double Cost(double size) const { return std::max(size, target_size); }
};

}  // namespace pilum
