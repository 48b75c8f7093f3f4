#include "quantize/rotation.h"

#include <bit>
#include <cmath>
#include <vector>

#include "base/hash.h"
#include "kernels/kernels.h"

namespace pilum {

Rotation::Rotation(size_t dimension, uint64_t seed)
    : size_(RoundUp(dimension, 16)), window_(std::bit_floor(size_)), factors_(kRounds * window_) {
  Random random(seed);
  const float magnitude = 1 / std::sqrt(static_cast<float>(window_));
  for (float& factor : factors_) factor = (random.Next() & 1) != 0 ? magnitude : -magnitude;
}

void Rotation::Apply(float* x) const {
  for (size_t round = 0; round < kRounds; ++round) {
    kernels().hadamard(Window(x, round), &factors_[round * window_], window_);
    MixHalves(x);
  }
}

void Rotation::Invert(float* x) const {
  const std::vector<float> ones(window_, 1);
  for (size_t round = kRounds; round-- > 0;) {
    MixHalves(x);
    float* window = Window(x, round);
    kernels().hadamard(window, ones.data(), window_);
    for (size_t i = 0; i < window_; ++i) window[i] *= factors_[round * window_ + i];
  }
}

void Rotation::MixHalves(float* x) const {
  if (window_ == size_) return;
  constexpr float kHalfRoot = 0.70710678F;
  const size_t half = size_ / 2;
  for (size_t i = 0; i < half; ++i) {
    const float difference = (x[i] - x[i + half]) * kHalfRoot;
    x[i] = (x[i] + x[i + half]) * kHalfRoot;
    x[i + half] = difference;
  }
}

}  // namespace pilum
