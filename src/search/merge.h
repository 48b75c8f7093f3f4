// The last step of a query: the nearest of the rows that the index and exact scans have found.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "base/row_set.h"
#include "pilum/index_options.h"

namespace pilum {

struct Hit {
  float distance = 0;
  RowId row = 0;

  bool operator<(const Hit& other) const {
    if (distance == other.distance) [[unlikely]]
      return row < other.row;
    return distance < other.distance;
  }
};

// The k nearest of the rows offered, each of which is offered once. Reusable.
class NearestHits {
 public:
  void Reset(size_t k, DistanceRange range = {}) {
    k_ = k;
    range_ = range;
    hits_.clear();
    late_.clear();
    bound_ = INFINITY;
  }

  // NaN, the distance of a row that searches skip, is never kept.
  void Offer(Hit hit) {
    if (!(hit.distance <= bound_) || !InRange(hit)) return;
    hits_.push_back(hit);
    if (hits_.size() >= 2 * k_ + 32) Sorted();
  }

  // For a row that earlier pages have passed over. It comes after all others, if there is room.
  void OfferLate(Hit hit) {
    if (InRange(hit)) late_.push_back(hit);
  }

  std::span<const Hit> Sorted();
  std::span<const Hit> Finish();  // Sorted, and then the late rows. Only Reset may follow it.

  size_t k() const { return k_; }
  DistanceRange range() const { return range_; }

 private:
  bool InRange(Hit hit) const {
    return hit.distance >= range_.lower &&
           (hit.distance < range_.upper || range_.upper == INFINITY);
  }

  size_t k_ = 0;
  DistanceRange range_;
  std::vector<Hit> hits_;
  std::vector<Hit> late_;
  float bound_ = INFINITY;
};

}  // namespace pilum
