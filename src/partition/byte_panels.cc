#include "partition/byte_panels.h"

#include <array>
#include <cmath>

namespace pilum {
namespace {

// Rounds int16 values of magnitude up to `largest` to at most `limit`, which is below 128.
class Narrowing {
 public:
  Narrowing() = default;
  Narrowing(int largest, int limit)
      : factor_(static_cast<int16_t>((limit << 16) / std::max(largest, 2 * limit + 1))) {}

  int operator()(int16_t value) const { return (value * factor_ + (1 << 15)) >> 16; }
  float step() const { return 65536.0F / static_cast<float>(factor_); }

 private:
  int16_t factor_ = 1;
};

}  // namespace

void NarrowedRow::Assign(const QuantizedRows& rows, size_t dimension) {
  const QuantizedRow& wide = rows.rows()[0];
  const int16_t* from = wide.values;
  int16_t least = 0;
  int16_t most = 0;
  for (size_t j = 0; j < dimension; ++j) {
    least = std::min(least, from[j]);
    most = std::max(most, from[j]);
  }
  const Narrowing narrow(std::max<int>(most, -least), kByteRowLimit);
  values_.resize(RoundUp(dimension, 4), 0);
  int8_t* to = values_.data();
  int32_t sum = 0;
  for (size_t j = 0; j < dimension; ++j) {
    const int value = narrow(from[j]);
    to[j] = static_cast<int8_t>(value);
    sum += value;
  }
  row_ = {to, wide.scale * narrow.step(), sum};
  squared_norm_ = rows.squared_norm(0);
}

BytePanels::BytePanels(const Panels& panels)
    : scales_(panels.padded_size()),
      biases_(panels.view().biases),
      quads_(CeilDiv(panels.view().pairs, 2)),
      radius_(panels.radius()) {
  constexpr size_t kPairValues = 2 * kPanelPoints;
  const PanelView wide = panels.view();
  values_.assign(scales_.size() * quads_ * 4, 128);
  for (size_t panel = 0; panel < wide.num_panels; ++panel) {
    const int16_t* from = wide.values + panel * wide.pairs * kPairValues;
    std::array<int, kPairValues> largest = {};
    for (size_t j = 0; j < wide.pairs; ++j) {
      for (size_t i = 0; i < kPairValues; ++i) {
        largest[i] = std::max(largest[i], std::abs(from[j * kPairValues + i]));
      }
    }
    std::array<Narrowing, kPanelPoints> narrow;
    for (size_t p = 0, point = panel * kPanelPoints; p < kPanelPoints; ++p, ++point) {
      narrow[p] = Narrowing(std::max(largest[2 * p], largest[2 * p + 1]), 127);
      scales_[point] = wide.scales[point] * narrow[p].step();
      largest_scale_ = std::max(largest_scale_, std::abs(scales_[point]));
    }
    for (size_t j = 0; j < wide.pairs; ++j, from += kPairValues) {
      uint8_t* to = &values_[(panel * quads_ + j / 2) * 4 * kPanelPoints + j % 2 * 2];
      for (size_t i = 0; i < kPairValues; ++i) {
        to[i / 2 * 4 + i % 2] = static_cast<uint8_t>(128 + narrow[i / 2](from[i]));
      }
    }
  }
}

void BytePanels::Score(const NarrowedRow& row, float* out) const {
  kernels().byte_panel_scores(
      row.row(), {values_.data(), scales_.data(), biases_, scales_.size() / kPanelPoints, quads_},
      out);
}

float BytePanels::Error(const NarrowedRow& row) const {
  // Rounding to a step errs by the step over the root of 12. The scales hold the factor 2.
  // The squares of these are fourth powers of the values, which float32 cannot always hold.
  const double by_points = largest_scale_ * std::sqrt(row.squared_norm());
  const double by_row = 2 * radius_ * row.row().scale;
  return static_cast<float>(std::sqrt((by_points * by_points + by_row * by_row) / 12));
}

}  // namespace pilum
