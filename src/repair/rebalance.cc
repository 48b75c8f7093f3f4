#include "repair/rebalance.h"

#include <algorithm>
#include <map>
#include <utility>

#include "repair/neighbours.h"
#include "repair/placement.h"
#include "repair/repair_policy.h"

namespace pilum {
namespace {

bool NeedsRegrouping(const PartitionTable& table) {
  const size_t count = table.partitions.size();
  std::map<int32_t, size_t> sizes;
  size_t largest = 0;
  for (const Partition& partition : table.partitions) {
    largest = std::max(largest, ++sizes[partition.centroid.group]);
  }
  const double crowding = static_cast<double>(largest * sizes.size()) / static_cast<double>(count);
  return crowding * static_cast<double>(table.upkeep.ungrouped) >
         kRepairPolicy.regroup_load * static_cast<double>(count);
}

// A point's group is stored with it, so every centroid becomes a new point. No code changes.
Status Regroup(PartitionTable& table, int threads) {
  ARROW_ASSIGN_OR_RAISE(
      const Clustering clustering,
      GroupCentroids(ClusteringOf(table).centroids, table.model->spec().seed, threads));
  for (size_t p = 0; p < table.partitions.size(); ++p) {
    Partition& partition = table.partitions[p];
    partition.centroid.id = table.next_point++;
    partition.centroid.group = clustering.groups[p];
    for (Run& run : partition.runs) {
      run.id = Run::kUnsaved;
      run.anchor = partition.centroid;
    }
  }
  table.upkeep.ungrouped = 0;
  return Status::OK();
}

void DropDeltas(Partition& partition) {
  const int64_t before = partition.live_count();
  partition.runs.resize(std::min<size_t>(partition.runs.size(), 1));
  partition.changes = std::max<int64_t>(partition.changes - (before - partition.live_count()), 0);
  for (Run& run : partition.runs) run.id = Run::kUnsaved;
}

}  // namespace

Result<Replacement> ReplacePartitions(const BuildContext& context, const Rebalancing& plan,
                                      Survey& survey) {
  ProgressStage progress(context.progress(), "rebalance", 1);
  ARROW_ASSIGN_OR_RAISE(const Placement placement, PlaceCentroids(context, survey, plan));
  const Reclustering& result = placement.reclustering;
  PartitionTable& table = survey.table;

  std::vector<Partition> partitions;
  std::vector<int64_t> emptied;  // the partitions that have lost runs, or are new
  for (size_t p = 0; p < table.partitions.size(); ++p) {
    if (result.released[p] == Portion::kDeltas) {
      DropDeltas(table.partitions[p]);
      emptied.push_back(std::ssize(partitions));
    }
    if (result.released[p] != Portion::kAll) partitions.push_back(std::move(table.partitions[p]));
  }
  const int64_t num_kept = std::ssize(partitions);
  const Matrix& added = result.added.centroids;
  for (size_t i = 0; i < added.size(); ++i) {
    emptied.push_back(std::ssize(partitions));
    partitions.push_back({table.NewPoint({added[i], added.dimension()}, result.added.groups[i])});
  }
  table.partitions = std::move(partitions);
  table.upkeep.ungrouped += std::ssize(added);
  if (NeedsRegrouping(table)) ARROW_RETURN_NOT_OK(Regroup(table, context.threads));
  progress.Finish();
  return Replacement{{.rows = placement.unassigned.Union(placement.guests),
                      .at_home = placement.guests.Subtract(placement.unassigned),
                      .partitions = RowSet::FromSorted(emptied)},
                     num_kept};
}

}  // namespace pilum
