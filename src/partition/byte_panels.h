// Panels at a byte a value. One query reads each centroid once, so its routing is bound by memory,
// and these halve it where their rounding does no harm.
#pragma once

#include <span>
#include <vector>

#include "cluster/panels.h"

namespace pilum {

// A row of QuantizedRows, narrowed to 7 bits. Reusable without allocating.
class NarrowedRow {
 public:
  void Assign(const QuantizedRows& rows, size_t dimension);  // takes the first

  const ByteRow& row() const { return row_; }
  float squared_norm() const { return squared_norm_; }

 private:
  Buffer<int8_t> values_;
  ByteRow row_;
  float squared_norm_ = 0;
};

// For kL2 panels, which must outlive it.
class BytePanels {
 public:
  explicit BytePanels(const Panels& panels);

  // As Panels::Score.
  void Score(const NarrowedRow& row, float* out) const;

  // The largest standard error of those scores.
  float Error(const NarrowedRow& row) const;

 private:
  Buffer<uint8_t> values_;
  Buffer<float> scales_;
  const float* biases_;
  size_t quads_;
  float radius_;
  float largest_scale_ = 0;
};

}  // namespace pilum
