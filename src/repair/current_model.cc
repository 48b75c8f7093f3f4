#include "repair/current_model.h"

#include <memory>
#include <utility>

#include "cluster/outliers.h"
#include "repair/neighbours.h"

namespace pilum {
namespace {

bool HasTrainedCentroids(const PartitionTable& table) {
  const int64_t trained = std::ssize(table.model->centroids());
  return std::ssize(table.partitions) == trained && table.partitions.back().centroid.id < trained;
}

}  // namespace

ModelPtr CurrentModel(const PartitionTable& table) {
  if (HasTrainedCentroids(table)) return table.model;
  ModelParts parts = table.model->parts();
  parts.clustering = ClusteringOf(table);
  parts.num_outliers = MoveOutliersLast(parts.clustering);
  return std::make_shared<const Model>(std::move(parts));
}

std::vector<int64_t> InOrderOfCurrentModel(const PartitionTable& table,
                                           std::vector<int64_t> values) {
  if (HasTrainedCentroids(table)) return values;
  std::vector<const float*> centroids;
  for (const Partition& partition : table.partitions) {
    centroids.push_back(partition.centroid.values.get());
  }
  const std::vector<bool> outliers = FindOutliers(centroids, table.model->dimension());
  std::vector<int64_t> ordered;
  for (const bool last : {false, true}) {
    for (size_t p = 0; p < values.size(); ++p) {
      if (outliers[p] == last) ordered.push_back(values[p]);
    }
  }
  return ordered;
}

}  // namespace pilum
