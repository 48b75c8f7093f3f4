#pragma once

#include <cstdint>
#include <span>

#include "base/matrix.h"

namespace pilum {

// Float weights as int16, for products with rows of packed integers. See PackedRows.
class PackedQuery {
 public:
  PackedQuery(size_t dimension, int width);

  void Set(const float* weights);

  // The sum of the weights as they were rounded.
  float sum() const { return sum_; }

  // out[i] += factor * weights . (the integers at codes + positions[i] * stride)
  void AddDots(const uint8_t* codes, size_t stride, std::span<const uint32_t> positions,
               float factor, float* out) const;

 private:
  size_t dimension_;
  int width_;
  size_t groups_;
  Buffer<float> zeros_;
  Buffer<int16_t> rounded_;
  Buffer<int16_t> values_;
  float scale_ = 0;
  float sum_ = 0;
};

}  // namespace pilum
