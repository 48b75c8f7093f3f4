// Seeded test data.
#pragma once

#include "base/hash.h"
#include "base/matrix.h"

namespace pilum::testing {

// Uniform in [low, high).
template <typename T>
Buffer<T> RandomValues(Random& random, size_t count, double low, double high) {
  Buffer<T> values(count);
  for (T& value : values) value = static_cast<T>(low + (high - low) * random.Unit());
  return values;
}

inline Matrix RandomMatrix(Random& random, size_t rows, size_t dimension) {
  return {RandomValues<float>(random, rows * dimension, -1, 1), dimension};
}

}  // namespace pilum::testing
