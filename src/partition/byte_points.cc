#include "partition/byte_points.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "cluster/panels.h"

namespace pilum {
namespace {

constexpr int kZeroLevel = 128;

}  // namespace

BytePointQuery::BytePointQuery(std::span<const float> origin, Geometry geometry)
    : origin_(origin), geometry_(geometry), weights_(origin.size()), packed_(origin.size(), 8) {}

void BytePointQuery::Set(const float* query) {
  values_ = query;
  to_origin_ = Distance(geometry_, query, origin_.data(), origin_.size());
  if (geometry_ == Geometry::kDot) return packed_.Set(query);
  for (size_t j = 0; j < origin_.size(); ++j) weights_[j] = 2 * (query[j] - origin_[j]);
  packed_.Set(weights_.data());
}

BytePoints::BytePoints(Rows points, std::span<const float> origin, Geometry geometry)
    : points_(points.begin(), points.end()),
      stride_(RoundUp(origin.size(), 32)),
      levels_(points.size() * stride_, 0),
      scales_(points.size()) {
  const size_t dimension = origin.size();
  Buffer<int16_t> levels(dimension);
  for (size_t p = 0; p < points.size(); ++p) {
    const float* point = points[p];
    if (point == nullptr) continue;
    // The bits of magnitudes sort as they do, and compilers vectorize a maximum of integers.
    int32_t largest = 0;
    for (size_t j = 0; j < dimension; ++j) {
      largest = std::max(largest, std::bit_cast<int32_t>(std::abs(point[j] - origin[j])));
    }
    const float step = std::bit_cast<float>(largest) / (kZeroLevel - 1);
    kernels().quantize_row(point, origin.data(), dimension, step > 1e-30F ? 1 / step : 0,
                           levels.data());

    int32_t squares = 0;
    for (size_t j = 0; j < dimension; ++j) squares += levels[j] * levels[j];
    std::transform(levels.begin(), levels.end(), &levels_[p * stride_],
                   [](int16_t level) { return static_cast<uint8_t>(level + kZeroLevel); });
    const float squared_length = step * step * static_cast<float>(squares);
    scales_[p] = {step, geometry == Geometry::kL2 ? squared_length : 0};
  }
}

void BytePoints::Measure(const BytePointQuery& query, std::span<const uint32_t> positions,
                         float tolerance, float* out) const {
  const size_t dimension = query.origin_.size();
  const auto exactly = [&](uint32_t position) {
    return Distance(query.geometry_, query.values_, points_[position], dimension);
  };
  if (tolerance == 0) {
    std::transform(positions.begin(), positions.end(), out, exactly);
    return;
  }
  std::fill_n(out, positions.size(), -kZeroLevel * query.packed_.sum());
  query.packed_.AddDots(levels_.data(), stride_, positions, 1, out);
  // Rounding to a step errs by the step over the root of 12, and counts twice in a distance. It
  // also moves the point away, and the query's own rounding adds an error that never falls below:
  const float least = 1e-4F * query.to_origin_ / tolerance;
  const float per_squared_step =
      1 / (3 * tolerance * tolerance) + static_cast<float>(dimension) / (12 * tolerance);
  for (size_t i = 0; i < positions.size(); ++i) {
    const Scale scale = scales_[positions[i]];
    out[i] = query.to_origin_ + scale.squared_length - scale.step * out[i];
    const bool coarse = query.geometry_ == Geometry::kL2 &&
                        !(out[i] > least + scale.step * scale.step * per_squared_step);
    if (coarse) out[i] = exactly(positions[i]);
  }
}

}  // namespace pilum
