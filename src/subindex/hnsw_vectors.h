// The vectors that a graph is built from.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/matrix.h"
#include "subindex/sub_index.h"

namespace pilum {

// A run's decoded codes, less their median and rounded to integers. Each has its own scale, so an
// outlier costs the others no precision. They are int8, or int16 if the codes are that precise and
// int8 would blur near neighbours.
//
// Under kDot a vector x stands as x / |x|^2, whose Euclidean graph leads to the largest inner
// products (Zhou, Tan, Xu and Li, 2019).
class WorkingVectors {
 public:
  // `storage` has RowBytes for each entry, and must outlive the result.
  static Result<WorkingVectors> Make(const SubIndexSpec& spec, const Quantizer& quantizer,
                                     const BodyInput& input, uint8_t* storage);

  static size_t RowBytes(size_t dimension, size_t code_size);

  void Prefetch(std::span<const uint32_t> nodes) const;

  // Squared distances: symmetric, and zero between equal vectors.
  void Distances(uint32_t from, std::span<const uint32_t> nodes, float* out) const;

 private:
  class Decoder;

  struct Factors {
    float scale;
    int32_t squared_norm;  // of the integers
  };

  Status Fill(const Decoder& decoder, bool wide, int threads);
  void Set(uint32_t node, const float* row, int16_t* scratch);
  void Dots(uint32_t from, std::span<const uint32_t> nodes, int32_t* out) const;
  bool BlursNeighbours() const;

  size_t dimension_ = 0;
  bool wide_ = false;
  size_t stride_ = 0;  // bytes
  std::vector<float> centre_;
  uint8_t* values_ = nullptr;
  Buffer<Factors> factors_;
};

}  // namespace pilum
