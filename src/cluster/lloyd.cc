#include "cluster/lloyd.h"

#include <numeric>
#include <queue>
#include <utility>
#include <vector>

#include "base/hash.h"
#include "base/parallel.h"
#include "base/tune.h"
#include "cluster/panels.h"

namespace pilum {
namespace {

Matrix PickRows(Rows rows, size_t dimension, size_t count, Random& random) {
  std::vector<const float*> pool(rows.begin(), rows.end());
  Matrix picked(count, dimension);
  for (size_t i = 0; i < count; ++i) {
    std::swap(pool[i], pool[i + random.Below(pool.size() - i)]);
    picked.Set(i, pool[i]);
  }
  return picked;
}

// A row of the cluster that differs from its centroid, or null.
const float* PickOtherRow(Rows rows, std::span<const uint32_t> members, const float* centroid,
                          size_t dimension, Random& random) {
  const size_t start = random.Below(members.size());
  for (size_t i = 0; i < members.size(); ++i) {
    const float* row = rows[members[(start + i) % members.size()]];
    if (!std::equal(row, row + dimension, centroid)) return row;
  }
  return nullptr;
}

// Moves each centroid with fewer than `min_rows` rows into one of the largest clusters. An empty
// one for which no cluster can be split is dropped.
Matrix Reseed(const Matrix& centroids, Rows rows, const Buckets& clusters, size_t min_rows,
              Random& random) {
  const size_t dimension = centroids.dimension();
  std::priority_queue<std::pair<size_t, size_t>> largest;  // (rows left, cluster)
  for (size_t c = 0; c < centroids.size(); ++c) largest.emplace(clusters[c].size(), c);
  Matrix kept(0, dimension);
  for (size_t c = 0; c < centroids.size(); ++c) {
    const float* seed = nullptr;
    while (clusters[c].size() < min_rows && seed == nullptr && !largest.empty() &&
           largest.top().first >= 2 * min_rows) {
      const auto [size, donor] = largest.top();
      largest.pop();
      seed = PickOtherRow(rows, clusters[donor], centroids[donor], dimension, random);
      if (seed != nullptr) largest.emplace((size + 1) / 2, donor);
    }
    if (seed == nullptr && !clusters[c].empty()) seed = centroids[c];
    if (seed != nullptr) kept.Append(seed);
  }
  return kept;
}

}  // namespace

Result<Matrix> Lloyd(Rows rows, size_t dimension, const LloydOptions& options) {
  static const double kSmallShare = Tune("SMALL", 0.2);
  constexpr int64_t kGrain = 64;
  const std::vector<float> origin = MeanOf(rows, dimension);
  const size_t k = std::min(options.k, rows.size());
  if (k <= 1) return Matrix(origin, dimension);

  Random random(options.seed);
  Matrix centroids = PickRows(rows, dimension, k, random);
  QuantizedRows quantized;
  quantized.Assign(rows, origin);
  std::vector<int32_t> labels(rows.size());
  for (int iteration = 0; iteration < options.iterations; ++iteration) {
    const PointSet points(centroids, origin, Geometry::kL2);
    ARROW_RETURN_NOT_OK(ParallelForRanges(
        options.threads, std::ssize(rows), kGrain, [&](int64_t begin, int64_t end) {
          Buffer<float> distances(kGrain * points.padded_size());
          points.Measure(rows, quantized, begin, distances.data(),
                         std::span(labels).subspan(begin, end - begin));
          return Status::OK();
        }));
    const Buckets clusters(labels, centroids.size());
    ARROW_RETURN_NOT_OK(ParallelFor(options.threads, std::ssize(centroids), [&](int64_t c) {
      std::vector<float> sum(dimension);
      for (const uint32_t row : clusters[c])
        AddOffset(rows[row], centroids[c], dimension, sum.data());
      MoveToMean(sum.data(), clusters[c].size(), dimension, centroids[c]);
      return Status::OK();
    }));
    // Even sizes make cheap searches. The last iterations leave small clusters be, to settle.
    const bool settling = iteration + 3 >= options.iterations;
    const auto small = static_cast<size_t>(kSmallShare * static_cast<double>(rows.size() / k));
    centroids =
        Reseed(centroids, rows, clusters, settling ? 1 : std::max<size_t>(small, 1), random);
  }
  return centroids;
}

}  // namespace pilum
