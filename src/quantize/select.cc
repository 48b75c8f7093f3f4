#include "quantize/select.h"

#include <cmath>

#include "kernels/kernels.h"

namespace pilum {

// The values are dealt into twice as many lanes as are wanted. Whatever is above the minima of half
// of the lanes is above that many values, and about 1.4 times as many if they lie at random.
float LimitFinder::Find(std::span<const float> values, size_t count) {
  constexpr int kMostSteps = 24;
  if (values.size() <= count) return INFINITY;
  const Kernels& fast = kernels();
  const size_t lanes = std::min(RoundUp(2 * count, kBlockStep), values.size());
  minima_.resize(lanes);
  const ValueRange range = fast.fold_minima(values.data(), values.size(), lanes, minima_.data());
  if (fast.count_below(minima_.data(), lanes, INFINITY) < count) return INFINITY;
  float low = range.least;
  float high = std::nextafter(range.most, INFINITY);
  for (int step = 0; step < kMostSteps; ++step) {
    const float middle = low / 2 + high / 2;
    const size_t below = fast.count_below(minima_.data(), lanes, middle);
    (below < count ? low : high) = middle;
    if (below >= count && below <= count + count / 8) break;
  }
  return high;
}

}  // namespace pilum
