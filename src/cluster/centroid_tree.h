// Finding near centroids in about the square root of their number of comparisons.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/matrix.h"
#include "base/status.h"
#include "cluster/panels.h"

namespace pilum {

// Centroids in groups of neighbours. A row is compared with every group's centre, and then with the
// members of the nearest groups only. Immutable; it keeps no pointer to the centroids.
class CentroidTree {
 public:
  static constexpr size_t kLeastBreadth = 5;

  struct Group {
    std::vector<int32_t> members;  // ascending
    Panels panels;
  };

  // `groups` gives each centroid's group, by any non-negative numbers. A row visits `breadth`
  // groups, or kLeastBreadth if that is more.
  CentroidTree(Rows centroids, std::span<const int32_t> groups, size_t dimension,
               size_t breadth = 0, Geometry geometry = Geometry::kL2);

  // The nearest centroid found for each row, which depends on no other row. For kL2 trees.
  void Assign(Rows rows, std::span<int32_t> labels) const;
  Result<std::vector<int32_t>> AssignAll(Rows rows, int threads) const;

  // The breadth with which rows like these seldom end far from their nearest centroid, or 0 if the
  // least will do. Where clusters lie about at random, a group's centre says little of its members.
  size_t BreadthFor(Rows rows) const;

  size_t breadth() const { return breadth_; }
  size_t size() const { return size_; }
  const PointSet& centres() const { return centres_; }
  std::span<const Group> groups() const { return groups_; }

 private:
  void AssignChunk(Rows rows, std::span<int32_t> labels) const;

  size_t size_;
  size_t breadth_;
  PointSet centres_;
  std::vector<Group> groups_;
};

// How many rows to give Assign at once: enough to reuse each group, few enough to stay in cache.
constexpr size_t AssignChunkRows(size_t dimension) {
  return RoundUp(std::clamp<size_t>((size_t{1} << 18) / dimension, 32, 2048), kBlockRows);
}

}  // namespace pilum
