#include "cluster/centroid_tree.h"

#include <cmath>
#include <map>
#include <utility>

#include "base/parallel.h"
#include "cluster/outliers.h"

namespace pilum {
namespace {

constexpr size_t kScoreRows = 32;  // rows scored between argmins

}  // namespace

CentroidTree::CentroidTree(Rows centroids, std::span<const int32_t> groups, size_t dimension,
                           size_t breadth, Geometry geometry)
    : size_(centroids.size()), breadth_(std::max(breadth, kLeastBreadth)) {
  // Outliers get groups apart, which come last and do not count towards the origin.
  const std::vector<bool> outliers = FindOutliers(centroids, dimension);
  std::map<std::pair<bool, int32_t>, std::vector<uint32_t>> members;
  for (uint32_t i = 0; i < groups.size(); ++i) members[{outliers[i], groups[i]}].push_back(i);
  Matrix centres(0, dimension);
  size_t inner = 0;
  for (const auto& entry : members) {
    centres.Append(MeanOf(Gather(centroids, entry.second), dimension).data());
    if (!entry.first.first && geometry == Geometry::kL2) ++inner;
  }
  const std::vector<const float*> rows = centres.rows();
  std::vector<float> origin = MeanOf(Rows(rows).first(inner), dimension);
  for (const auto& entry : members) {
    groups_.push_back(
        {{entry.second.begin(), entry.second.end()},
         Panels(Gather(centroids, entry.second), centres[groups_.size()], origin, geometry)});
  }
  centres_ = PointSet(std::move(centres), std::move(origin), geometry);
}

void CentroidTree::Assign(Rows rows, std::span<int32_t> labels) const {
  const size_t chunk = AssignChunkRows(centres_.origin().size());
  for (size_t first = 0; first < rows.size(); first += chunk) {
    const size_t count = std::min(chunk, rows.size() - first);
    AssignChunk(rows.subspan(first, count), labels.subspan(first, count));
  }
}

Result<std::vector<int32_t>> CentroidTree::AssignAll(Rows rows, int threads) const {
  std::vector<int32_t> labels(rows.size());
  const auto chunk = static_cast<int64_t>(AssignChunkRows(centres_.origin().size()));
  ARROW_RETURN_NOT_OK(
      ParallelForRanges(threads, std::ssize(rows), chunk, [&](int64_t begin, int64_t end) {
        Assign(rows.subspan(begin, end - begin), std::span(labels).subspan(begin, end - begin));
        return Status::OK();
      }));
  return labels;
}

size_t CentroidTree::BreadthFor(Rows rows) const {
  constexpr float kHarmless = 0.05F;  // a centroid that much nearer serves a row no better
  constexpr double kMeanHarm = 0.0015;
  const size_t count = groups_.size();
  if (count <= kLeastBreadth || rows.empty()) return 0;
  QuantizedRows quantized;
  quantized.Assign(rows, centres_.origin());
  const size_t padded = centres_.padded_size();
  Buffer<float> to_centres(rows.size() * padded);
  std::vector<int32_t> nearest(rows.size());
  centres_.Measure(rows, quantized, 0, to_centres.data(), nearest);

  // For each row and group, the distances to its centre and to its nearest member.
  std::vector<std::pair<float, float>> distances(rows.size() * count);
  Buffer<float> scores;
  for (size_t g = 0; g < count; ++g) {
    const size_t width = groups_[g].panels.padded_size();
    scores.resize(rows.size() * width);
    groups_[g].panels.Score(quantized.rows(), scores.data());
    for (size_t i = 0; i < rows.size(); ++i) {
      const float* own = scores.data() + i * width;
      const float centre = to_centres[i * padded + g];
      distances[i * count + g] = {centre, centre + own[kernels().argmin(own, width)]};
    }
  }

  std::vector<double> harm(count);  // of stopping after each visit
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto visits = std::span(distances).subspan(i * count, count);
    std::sort(visits.begin(), visits.end());
    for (size_t v = 1; v < count; ++v) {
      visits[v].second = std::min(visits[v].second, visits[v - 1].second);
    }
    const float least = std::max(visits.back().second, 0.0F);
    for (size_t v = 0; v < count && visits[v].second > least; ++v) {
      harm[v] += std::max(1 - least / visits[v].second - kHarmless, 0.0F);
    }
  }
  size_t breadth = kLeastBreadth;
  while (harm[breadth - 1] > kMeanHarm * static_cast<double>(rows.size())) ++breadth;
  return breadth > kLeastBreadth ? breadth : 0;
}

void CentroidTree::AssignChunk(Rows rows, std::span<int32_t> labels) const {
  QuantizedRows quantized;
  quantized.Assign(rows, centres_.origin());

  // Visit v pairs row v / visits with one of its nearest groups.
  const size_t visits = std::min(breadth_, groups_.size());
  std::vector<int32_t> visit_group(rows.size() * visits);
  std::vector<float> visit_distance(rows.size() * visits);
  const size_t padded = centres_.padded_size();
  Buffer<float> scores(kScoreRows * padded);
  for (size_t first = 0; first < rows.size(); first += kScoreRows) {
    const std::span<int32_t> nearest =
        labels.subspan(first, std::min(kScoreRows, rows.size() - first));
    centres_.Measure(rows, quantized, first, scores.data(), nearest);
    // Rows take turns, so that each argmin need not wait for the one before.
    for (size_t rank = 0; rank < visits; ++rank) {
      for (size_t i = 0; i < nearest.size(); ++i) {
        float* distances = scores.data() + i * padded;
        const size_t group = rank == 0 ? nearest[i] : kernels().argmin(distances, padded);
        visit_group[(first + i) * visits + rank] = static_cast<int32_t>(group);
        visit_distance[(first + i) * visits + rank] = std::exchange(distances[group], INFINITY);
      }
    }
  }

  const Buckets visitors(visit_group, groups_.size());
  std::vector<float> best(rows.size(), INFINITY);
  std::vector<QuantizedRow> batch;
  for (size_t g = 0; g < groups_.size(); ++g) {
    const Group& group = groups_[g];
    const size_t width = group.panels.padded_size();
    scores.resize(kScoreRows * width);
    for (std::span<const uint32_t> left = visitors[g]; !left.empty();) {
      const std::span<const uint32_t> some = left.first(std::min(kScoreRows, left.size()));
      left = left.subspan(some.size());
      batch.clear();
      for (const uint32_t visit : some) batch.push_back(quantized.rows()[visit / visits]);
      group.panels.Score(batch, scores.data());
      for (size_t i = 0; i < some.size(); ++i) {
        const size_t member = kernels().argmin(scores.data() + i * width, width);
        const float distance = visit_distance[some[i]] + scores[i * width + member];
        const size_t row = some[i] / visits;
        labels[row] = distance < best[row] ? group.members[member] : labels[row];
        best[row] = std::min(best[row], distance);
      }
    }
  }
}

}  // namespace pilum
