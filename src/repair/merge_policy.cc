#include "repair/merge_policy.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "repair/repair_policy.h"

namespace pilum {
namespace {

// What would remain of a segment.
struct SegmentUse {
  int64_t entries = 0;
  int64_t bytes = 0;
  std::set<std::string_view> files;
  int64_t file_bytes = 0;

  double share_in_use() const {
    return static_cast<double>(bytes) / static_cast<double>(file_bytes);
  }
};

int64_t FirstToMerge(const Partition& partition, int64_t added) {
  if (partition.runs.empty()) return Merges::kNone;
  const Run& oldest = partition.runs[0];
  // New entries that start a delta are left to show whether they are of a new kind.
  const int64_t untidy =
      partition.count() - oldest.moments.count + (partition.runs.size() > 1 ? added : 0);
  const double most = kRepairPolicy.merge_share * static_cast<double>(partition.count());
  if (untidy > 0 && static_cast<double>(untidy) >= most) return oldest.segment;
  if (partition.runs.size() == 1) return Merges::kNone;
  return added > 0 || partition.runs.size() > 2 ? partition.runs[1].segment : Merges::kNone;
}

std::map<int64_t, SegmentUse> RemainingSegments(const PartitionTable& table, const Merges& merges) {
  std::map<int64_t, SegmentUse> segments;
  for (size_t p = 0; p < table.partitions.size(); ++p) {
    for (const Run& run : table.partitions[p].runs) {
      if (merges.Includes(p, run)) continue;
      SegmentUse& use = segments[run.segment];
      use.entries += run.count;
      use.bytes += run.range.size;
      if (use.files.insert(run.file->path).second) use.file_bytes += run.file->size;
    }
  }
  return segments;
}

// The least used segment if too little is used in all or, if there is no room for a new one, the
// smallest.
std::optional<int64_t> SegmentToEmpty(const std::map<int64_t, SegmentUse>& segments) {
  SegmentUse total;
  std::optional<int64_t> least_used;
  double least_share = kRepairPolicy.least_use_share;
  for (const auto& [segment, use] : segments) {
    total.bytes += use.bytes;
    total.file_bytes += use.file_bytes;
    const int64_t freed = use.file_bytes - use.bytes;
    if (freed * use.entries < kRepairPolicy.few_entries * use.bytes) continue;
    if (use.share_in_use() < least_share) least_used = segment;
    least_share = std::min(least_share, use.share_in_use());
  }
  if (least_used && total.share_in_use() < kRepairPolicy.least_use_share) return least_used;
  if (std::ssize(segments) < kRepairPolicy.max_segments) return std::nullopt;
  const auto smaller = [](const auto& a, const auto& b) {
    return a.second.entries < b.second.entries;
  };
  return std::min_element(segments.begin(), segments.end(), smaller)->first;
}

void ChooseByPolicy(const PartitionTable& table, std::span<const int64_t> added, Merges& merges) {
  for (size_t p = 0; p < table.partitions.size(); ++p) {
    merges.first_segment[p] = FirstToMerge(table.partitions[p], added[p]);
  }
  while (const std::optional<int64_t> segment = SegmentToEmpty(RemainingSegments(table, merges))) {
    for (size_t p = 0; p < table.partitions.size(); ++p) {
      for (const Run& run : table.partitions[p].runs) {
        if (run.segment != *segment) continue;
        merges.first_segment[p] = std::min(merges.first_segment[p], *segment);
      }
    }
  }
}

}  // namespace

std::vector<int64_t> SegmentsOf(const PartitionTable& table) {
  std::set<int64_t> segments;
  for (const Partition& partition : table.partitions) {
    for (const Run& run : partition.runs) segments.insert(run.segment);
  }
  return {segments.begin(), segments.end()};
}

Merges ChooseMerges(const PartitionTable& table, std::span<const int64_t> added,
                    std::optional<int64_t> num_segments) {
  Merges merges = {.first_segment = std::vector(table.partitions.size(), Merges::kNone)};
  if (!num_segments) {
    ChooseByPolicy(table, added, merges);
  } else if (const std::vector<int64_t> segments = SegmentsOf(table);
             *num_segments > 0 && !segments.empty()) {
    const int64_t first = segments[std::max<int64_t>(std::ssize(segments) - *num_segments, 0)];
    std::fill(merges.first_segment.begin(), merges.first_segment.end(), first);
  }
  for (size_t p = 0; p < table.partitions.size(); ++p) {
    for (const Run& run : table.partitions[p].runs) {
      if (!merges.Includes(p, run)) continue;
      ++merges.num_runs;
      merges.kept += run.moments.count;
      merges.purged += run.at_home() - run.moments.count;
    }
  }
  return merges;
}

}  // namespace pilum
