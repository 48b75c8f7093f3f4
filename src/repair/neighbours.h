// Which partitions lie next to which.
#pragma once

#include <memory>
#include <optional>

#include "base/parallel.h"
#include "ivf/partition_table.h"

namespace pilum {

// A copy of the table's centroids and their groups.
inline Clustering ClusteringOf(const PartitionTable& table) {
  Clustering clustering = {.centroids = Matrix(table.partitions.size(), table.model->dimension()),
                           .breadth = table.model->parts().clustering.breadth};
  for (size_t p = 0; p < table.partitions.size(); ++p) {
    clustering.centroids.Set(p, table.partitions[p].centroid.values.get());
    clustering.groups.push_back(table.partitions[p].centroid.group);
  }
  return clustering;
}

inline Result<std::vector<int32_t>> AssignOnThreads(const Partitioner& partitioner, Rows rows,
                                                    size_t dimension, int threads) {
  std::vector<int32_t> partitions(rows.size());
  const int64_t grain =
      GrainFor(threads, std::ssize(rows), static_cast<int64_t>(AssignChunkRows(dimension)));
  ARROW_RETURN_NOT_OK(
      ParallelForRanges(threads, std::ssize(rows), grain, [&](int64_t begin, int64_t end) {
        partitioner.Assign(rows.subspan(begin, end - begin),
                           std::span(partitions).subspan(begin, end - begin));
        return Status::OK();
      }));
  return partitions;
}

// By squared distance between centroids, whatever the index's metric. For one thread.
class Neighbours {
 public:
  // The table and its partitioner must outlive it.
  Neighbours(const PartitionTable& table, const Partitioner& partitioner)
      : table_(table), router_(partitioner.MakeRouter()) {}

  void Start(size_t partition) {
    own_ = static_cast<int32_t>(partition);
    router_->Start(table_.partitions[partition].centroid.values.get());
  }

  // Every other partition once, about nearest first.
  std::optional<Probe> Next() {
    const Probe* probe = router_->Next();
    if (probe != nullptr && probe->partition == own_) probe = router_->Next();
    return probe != nullptr ? std::optional(*probe) : std::nullopt;
  }

 private:
  const PartitionTable& table_;
  std::unique_ptr<Router> router_;
  int32_t own_ = 0;
};

}  // namespace pilum
