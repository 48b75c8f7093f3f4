#include "search/merge.h"

#include <algorithm>

#include "base/branchless_sort.h"

namespace pilum {

std::span<const Hit> NearestHits::Sorted() {
  if (hits_.size() > k_) {
    SelectNth(hits_.data(), hits_.data() + k_, hits_.data() + hits_.size());
    hits_.resize(k_);
  }
  SortDistinct(hits_.data(), hits_.data() + hits_.size());
  if (hits_.size() == k_ && k_ > 0) bound_ = hits_.back().distance;
  return hits_;
}

std::span<const Hit> NearestHits::Finish() {
  Sorted();
  hits_.insert(hits_.end(), late_.data(), late_.data() + std::min(late_.size(), k_ - hits_.size()));
  return hits_;
}

}  // namespace pilum
