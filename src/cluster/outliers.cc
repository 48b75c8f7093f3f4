#include "cluster/outliers.h"

#include <algorithm>

#include "kernels/kernels.h"

namespace pilum {
namespace {

// Coordinate by coordinate, over a few of the points.
std::vector<float> MedianOf(Rows points, size_t dimension) {
  constexpr size_t kMostPoints = 15;
  std::vector<float> median(dimension);
  std::vector<float> values(std::min(points.size(), kMostPoints));
  for (size_t j = 0; j < dimension; ++j) {
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = points[i * points.size() / values.size()][j];
    median[j] = LowerMedian(values);
  }
  return median;
}

}  // namespace

float LowerMedian(std::vector<float>& values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

std::vector<bool> FindOutliers(Rows points, size_t dimension) {
  constexpr double kFar = 1e4;  // in squared distance
  std::vector<bool> outliers(points.size());
  if (points.size() < 3) return outliers;
  const std::vector<float> median = MedianOf(points, dimension);
  std::vector<float> distances(points.size());
  for (size_t i = 0; i < points.size(); ++i) {
    distances[i] = kernels().l2(points[i], median.data(), dimension);
  }
  // Copies of the median say nothing of how far the others usually lie.
  std::vector<float> positive = distances;
  std::erase(positive, 0.0F);
  if (positive.empty()) return outliers;
  const double limit = kFar * LowerMedian(positive);
  for (size_t i = 0; i < points.size(); ++i) outliers[i] = distances[i] > limit;
  return outliers;
}

std::vector<float> MeanWithoutOutliers(Rows points, size_t dimension) {
  const std::vector<bool> outliers = FindOutliers(points, dimension);
  std::vector<const float*> others;
  for (size_t i = 0; i < points.size(); ++i) {
    if (!outliers[i]) others.push_back(points[i]);
  }
  return MeanOf(others, dimension);
}

}  // namespace pilum
