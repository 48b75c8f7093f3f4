// Finding about the least of many estimates, at a fraction of the cost of sorting them.
#pragma once

#include <span>

#include "base/matrix.h"

namespace pilum {

// Reusable without allocating.
class LimitFinder {
 public:
  // A limit that at least `count` of the values are below, and seldom twice as many. It is infinite
  // if there are no more finite values than that. Their number is a multiple of kBlockStep.
  float Find(std::span<const float> values, size_t count);

 private:
  Buffer<float> minima_;
};

}  // namespace pilum
