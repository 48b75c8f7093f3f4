#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"

namespace pilum {

enum class Metric : uint8_t { kL2, kCosine, kDot, kHamming };

Result<Metric> ParseMetric(std::string_view name);
std::string MetricName(Metric metric);

// What partitioners and quantizers rank by. Cosine and hamming become kL2 before they get there.
enum class Geometry : uint8_t {
  kL2,   // squared distance
  kDot,  // minus the inner product
};

constexpr Geometry GeometryOf(Metric metric) {
  return metric == Metric::kDot ? Geometry::kDot : Geometry::kL2;
}

}  // namespace pilum
