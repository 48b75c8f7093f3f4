// The points that routers rank centroids by.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/matrix.h"
#include "base/metric.h"
#include "kernels/kernels.h"

namespace pilum {

// How a query's distance to a centroid follows from that to the centroid's point.
struct FromDirection {
  float scale = 1;
  float offset = 0;
};

// The centroids themselves, or under cosine their directions. A centroid is the shorter the more
// its rows are spread, so distance would put loose partitions before tight and likelier ones.
class Directions {
 public:
  Directions(Rows centroids, size_t dimension, Metric metric)
      : rows_(centroids.begin(), centroids.end()), lines_(centroids.size()) {
    constexpr float kLeastLength = 0.05F;  // a shorter centroid has little direction to go by
    if (metric != Metric::kCosine) return;
    values_ = Matrix(centroids.size(), dimension);
    for (size_t c = 0; c < centroids.size(); ++c) {
      const float squared = kernels().dot(centroids[c], centroids[c], dimension);
      const float length = std::clamp(std::sqrt(squared), kLeastLength, 1.0F);
      for (size_t j = 0; j < dimension; ++j) values_[c][j] = centroids[c][j] / length;
      rows_[c] = values_[c];
      lines_[c] = {length, (1 - length) * (1 - squared / length)};
    }
  }

  Rows rows() const { return rows_; }
  const std::vector<FromDirection>& lines() const { return lines_; }

 private:
  Matrix values_;
  std::vector<const float*> rows_;
  std::vector<FromDirection> lines_;
};

// Under kDot a wide group can hold a far larger product than its centre has: by about this much for
// each unit of its radius.
inline float GroupReach(float squared_query_length) {
  return 0.25F * std::sqrt(squared_query_length);
}

}  // namespace pilum
