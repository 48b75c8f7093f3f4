// What the quantizers of residuals share.
#pragma once

#include <span>
#include <vector>

#include "base/matrix.h"
#include "kernels/kernels.h"
#include "quantize/quantizer.h"

namespace pilum {

// Splits the distance from a query q to a row, anchor a plus residual r, as
//
//   distance(q, a)  +  RowTerm(a, r)  +  Weights(q) . r
//
// The first comes from routing and the second is stored in the code. The third does not depend on
// the anchor, so one set of look-up tables serves every partition.
class ResidualTerms {
 public:
  ResidualTerms(const QuantizerSpec& spec, std::span<const float> origin)
      : geometry_(spec.geometry), origin_(origin.begin(), origin.end()) {}

  Geometry geometry() const { return geometry_; }
  size_t dimension() const { return origin_.size(); }

  // -2 (q - origin) under kL2, and -q under kDot.
  void Weights(const float* query, float* out) const {
    const bool l2 = geometry_ == Geometry::kL2;
    for (size_t j = 0; j < dimension(); ++j) out[j] = l2 ? 2 * (origin_[j] - query[j]) : -query[j];
  }

  // |r|^2 - Weights(a) . r under kL2, and 0 under kDot. Overwrites `scratch` (dimension).
  float RowTerm(const float* anchor, const float* residual, float* scratch) const {
    if (geometry_ == Geometry::kDot) return 0;
    for (size_t j = 0; j < dimension(); ++j)
      scratch[j] = residual[j] + 2 * (anchor[j] - origin_[j]);
    return kernels().dot(scratch, residual, dimension());
  }

  // Byte tables round in proportion to the query's distance from the origin, while codes err in
  // proportion to its distance from the anchor. For anchors nearer than this, rounding would win.
  float PreciseBelow(const float* query) const {
    if (geometry_ == Geometry::kDot) return -INFINITY;
    return kernels().l2(query, origin_.data(), dimension()) / 100;
  }

 private:
  Geometry geometry_;
  std::vector<float> origin_;
};

// For QuantizerKind::Resolve.
inline Status RefuseOption(const std::optional<int>& value, std::string_view option,
                           std::string_view quantizer) {
  return value ? InvalidInput(option, " does not apply to ", quantizer, " indexes") : Status::OK();
}

}  // namespace pilum
