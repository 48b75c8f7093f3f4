#include "ivf/partition_table.h"

#include <algorithm>

#include "base/hash.h"

namespace pilum {
namespace {

auto CentroidsAndGroups(std::span<const Partition> partitions) {
  std::pair<std::vector<const float*>, std::vector<int32_t>> result;
  for (const Partition& partition : partitions) {
    result.first.push_back(partition.centroid.values.get());
    result.second.push_back(partition.centroid.group);
  }
  return result;
}

}  // namespace

SharedVector ShareVector(std::span<const float> values) {
  const auto owner = std::make_shared<const std::vector<float>>(values.begin(), values.end());
  return {owner, owner->data()};
}

int64_t Partition::stored_count() const {
  int64_t total = 0;
  for (const Run& run : runs) total += run.count;
  return total;
}

int64_t Partition::count() const {
  int64_t total = 0;
  for (const Run& run : runs) total += run.at_home();
  return total;
}

int64_t Partition::live_count() const {
  int64_t total = 0;
  for (const Run& run : runs) total += run.moments.count;
  return total;
}

double LossOf(const Run& run, const Point& centroid, size_t dimension) {
  double loss = run.moments.squares;
  if (run.anchor.id == centroid.id) return loss;
  for (size_t j = 0; j < dimension; ++j) {
    const double shift = static_cast<double>(centroid.values.get()[j]) - run.anchor.values.get()[j];
    loss +=
        shift * (shift * static_cast<double>(run.moments.count) - 2.0 * run.moments.sum.get()[j]);
  }
  return std::max(loss, 0.0);
}

PartitionTable PartitionTable::Empty(ModelPtr model) {
  PartitionTable table;
  const Clustering& clustering = model->parts().clustering;
  table.partitions.resize(clustering.centroids.size());
  for (Partition& partition : table.partitions) {
    const int64_t id = table.next_point++;
    partition.centroid = {id, clustering.groups[id], SharedVector(model, clustering.centroids[id])};
  }
  table.model = std::move(model);
  return table;
}

Point PartitionTable::NewPoint(std::span<const float> values, int32_t group) {
  return {next_point++, group, ShareVector(values)};
}

int64_t PartitionTable::count() const {
  int64_t total = 0;
  for (const Partition& partition : partitions) total += partition.count();
  return total;
}

int64_t PartitionTable::live_count() const {
  int64_t total = 0;
  for (const Partition& partition : partitions) total += partition.live_count();
  return total;
}

double PartitionTable::AverageLoss() const {
  double loss = 0;
  int64_t entries = 0;
  for (const Partition& partition : partitions) {
    for (const Run& run : partition.runs) {
      loss += LossOf(run, partition.centroid, model->dimension());
      entries += run.moments.count;
    }
  }
  return entries == 0 ? 0 : loss / static_cast<double>(entries);
}

uint64_t PartitionTable::Fingerprint() const {
  uint64_t digest = model->Fingerprint();
  for (const Partition& partition : partitions) {
    if (partition.centroid.id >= std::ssize(model->centroids())) {
      digest = HashBytes(digest, std::span(partition.centroid.values.get(), model->dimension()));
    }
    uint64_t entries = 0;
    for (const Run& run : partition.runs) entries += run.digest;
    digest = Hash(digest, entries);
  }
  return digest;
}

// A model's file is written once, for one index.
uint64_t PartitionTable::Lineage() const {
  return model_file ? HashBytes<char>(calibration.num_entries, model_file->path) : 0;
}

std::unique_ptr<Partitioner> PartitionTable::MakePartitioner() const {
  const auto [centroids, groups] = CentroidsAndGroups(partitions);
  return MakeIvfPartitioner(centroids, groups, model->dimension(),
                            model->parts().clustering.breadth);
}

std::unique_ptr<Routing> PartitionTable::MakeRouting() const {
  const auto [centroids, groups] = CentroidsAndGroups(partitions);
  const IndexSpec& spec = model->spec();
  const bool signs = !model->parts().provisional && spec.quantizer_kind->name() == "RQ" &&
                     spec.quantizer.num_bits == 1;
  return MakeIvfRouting(centroids, groups, model->dimension(),
                        {.metric = model->space().metric(),
                         .breadth = model->parts().clustering.breadth,
                         .coarseness = model->quantizer().coarseness(),
                         .signs = signs ? &model->quantizer() : nullptr});
}

}  // namespace pilum
