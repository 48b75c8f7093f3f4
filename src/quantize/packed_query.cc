#include "quantize/packed_query.h"

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/kernels.h"

namespace pilum {
namespace {

// The order of PackedSlot, as a loop that compilers turn into shuffles.
template <int kWidth>
void Arrange(const int16_t* __restrict values, size_t groups, int16_t* __restrict out) {
  constexpr size_t kFields = 16 / kWidth;
  for (size_t g = 0; g < groups; ++g, values += 16 * kFields, out += 16 * kFields) {
#pragma GCC unroll 1
    for (size_t lane = 0; lane < 16; ++lane) {
      for (size_t field = 0; field < kFields; ++field) {
        out[field * 16 + lane] = values[lane * kFields + field];
      }
    }
  }
}

}  // namespace

PackedQuery::PackedQuery(size_t dimension, int width)
    : dimension_(dimension),
      width_(width),
      groups_(CeilDiv(dimension * width, 256)),
      zeros_(dimension, 0.0F),
      rounded_(groups_ * 256 / width, 0),
      values_(rounded_.size()) {}

void PackedQuery::Set(const float* weights) {
  // No weight exceeds the norm, and the sum of their magnitudes is at most sqrt(dimension) times
  // it, which keeps products with bytes inside int32 up to kMaxDimension.
  constexpr float kNorm = 32000;
  float norm = std::sqrt(kernels().dot(weights, weights, dimension_));
  if (!std::isnormal(norm)) {
    norm = static_cast<float>(
        std::sqrt(std::inner_product(weights, weights + dimension_, weights, 0.0, std::plus(),
                                     [](double a, double b) { return a * b; })));
  }
  scale_ = norm / kNorm;
  kernels().quantize_row(weights, zeros_.data(), dimension_, norm > 1e-30F ? kNorm / norm : 0,
                         rounded_.data());
  sum_ = scale_ * static_cast<float>(std::accumulate(rounded_.begin(), rounded_.end(), 0));
  constexpr std::array kArrangers = {Arrange<1>, Arrange<2>, Arrange<4>, Arrange<8>};
  kArrangers[std::countr_zero<unsigned>(width_)](rounded_.data(), groups_, values_.data());
}

void PackedQuery::AddDots(const uint8_t* codes, size_t stride, std::span<const uint32_t> positions,
                          float factor, float* out) const {
  const PackedRows rows = {codes, stride, groups_, width_, values_.data()};
  std::array<int32_t, 128> dots;
  for (size_t first = 0; first < positions.size(); first += dots.size()) {
    const size_t count = std::min(dots.size(), positions.size() - first);
    kernels().packed_dots(rows, positions.data() + first, count, dots.data());
    for (size_t i = 0; i < count; ++i)
      out[first + i] += factor * scale_ * static_cast<float>(dots[i]);
  }
}

}  // namespace pilum
