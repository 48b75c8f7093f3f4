// From a column's stored values to the float32 space in which an index works.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/metric.h"
#include "base/status.h"
#include "base/vector_type.h"

namespace pilum {

// Under cosine, vectors are scaled to unit length; under hamming, each bit becomes 0 or 1. Both are
// then ranked by squared distance.
class VectorSpace {
 public:
  VectorSpace() = default;
  static Result<VectorSpace> Make(VectorType type, Metric metric, std::string_view column);

  const VectorType& type() const { return type_; }
  Metric metric() const { return metric_; }
  Geometry geometry() const { return GeometryOf(metric_); }
  size_t dimension() const {
    return static_cast<size_t>(type_.dimension) * (metric_ == Metric::kHamming ? 8 : 1);
  }

  // An index holds entries: one vector each, identified by row id << entry_shift, plus the vector's
  // position in a multi-vector row.
  int entry_shift() const { return type_.multi ? 16 : 0; }

  // A stored vector in this space, or null if searches skip it: it is not finite as float32, or it
  // is zero under cosine. The result is `stored` itself if that will do, else `scratch`
  // (dimension).
  const float* Load(const uint8_t* stored, float* scratch) const;

  // The same for float32 values, under any metric but hamming. A vector so long that distances
  // could overflow is shortened.
  const float* FromFloats(const float* values, float* scratch) const;

  // The metric's distance, from one in this space.
  float ToMetric(float distance) const {
    if (metric_ == Metric::kCosine) return distance / 2;
    return metric_ == Metric::kDot ? 1 + distance : distance;
  }

 private:
  VectorType type_;
  Metric metric_ = Metric::kL2;
};

}  // namespace pilum
