#include "ivf/space.h"

#include <algorithm>
#include <cmath>

#include "kernels/kernels.h"

namespace pilum {

Result<VectorSpace> VectorSpace::Make(VectorType type, Metric metric, std::string_view column) {
  if (metric == Metric::kHamming && type.value_type != ValueType::kUInt8) {
    return InvalidInput("the hamming metric needs bits packed in uint8, which column '", column,
                        "' does not hold");
  }
  VectorSpace space;
  space.type_ = type;
  space.metric_ = metric;
  return space;
}

const float* VectorSpace::Load(const uint8_t* stored, float* scratch) const {
  const size_t size = dimension();
  if (metric_ == Metric::kHamming) {
    for (size_t j = 0; j < size; ++j)
      scratch[j] = static_cast<float>((stored[j / 8] >> (j % 8)) & 1);
    return scratch;
  }
  if (type_.value_type == ValueType::kFloat32) {
    return FromFloats(reinterpret_cast<const float*>(stored), scratch);
  }
  kernels().to_float(type_.value_type, stored, size, scratch);
  return FromFloats(scratch, scratch);
}

const float* VectorSpace::FromFloats(const float* values, float* scratch) const {
  constexpr float kLargest = 1e14F;
  const size_t size = dimension();
  const float squared_norm = kernels().dot(values, values, size);
  const bool moderate = squared_norm < kLargest * kLargest;
  if (moderate && metric_ != Metric::kCosine) return values;
  // Most embeddings come with unit length, as nearly as float32 can, and then need no copy.
  if (std::abs(squared_norm - 1) < 5e-7F) return values;
  if (moderate && squared_norm > 1e-28F) {
    const float factor = 1 / std::sqrt(squared_norm);
    for (size_t j = 0; j < size; ++j) scratch[j] = values[j] * factor;
    return scratch;
  }

  double wide = 0;
  for (size_t j = 0; j < size; ++j) wide += static_cast<double>(values[j]) * values[j];
  if (!std::isfinite(wide) || wide == 0) return nullptr;
  const double factor = (metric_ == Metric::kCosine ? 1 : kLargest) / std::sqrt(wide);
  for (size_t j = 0; j < size; ++j) scratch[j] = static_cast<float>(values[j] * factor);
  return scratch;
}

}  // namespace pilum
