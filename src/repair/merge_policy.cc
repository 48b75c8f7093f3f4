#include "repair/merge_policy.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace pilum {
namespace {

// A partition becomes one run again once its deltas, or its deleted entries, are this share of it.
constexpr double kDeltaShare = 0.18;
constexpr double kDeadShare = 0.1;
// A file is given up when less than the first share of it is in use, and less than the second of
// all files, unless that frees next to nothing.
constexpr double kFileUseShare = 0.33;
constexpr double kTotalUseShare = 0.5;
constexpr int64_t kLeastFreedBytes = int64_t{1} << 16;

// What would remain of a segment.
struct SegmentUse {
  int64_t entries = 0;
  int64_t bytes = 0;
  std::set<std::string_view> files;
  int64_t file_bytes = 0;

  bool IsMostlyDead() const {
    return static_cast<double>(bytes) < kFileUseShare * static_cast<double>(file_bytes) &&
           file_bytes - bytes >= kLeastFreedBytes;
  }
};

int64_t FirstToMerge(const Partition& partition, int64_t added) {
  if (partition.runs.empty()) return Merges::kNone;
  const Run& oldest = partition.runs[0];
  const auto count = static_cast<double>(partition.count());
  const auto live = static_cast<double>(partition.live_count());
  if (count > 0 && count - live >= kDeadShare * count) return oldest.segment;
  if (partition.runs.size() == 1) return Merges::kNone;
  const auto deltas = live - static_cast<double>(oldest.moments.count - added);
  if (deltas >= kDeltaShare * live) return oldest.segment;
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

// A mostly dead segment if too much is dead in all or, if there is no room for a new one, the
// smallest.
std::optional<int64_t> SegmentToEmpty(const std::map<int64_t, SegmentUse>& segments) {
  double shortfall = 0;
  for (const auto& [segment, use] : segments) {
    shortfall +=
        kTotalUseShare * static_cast<double>(use.file_bytes) - static_cast<double>(use.bytes);
  }
  for (const auto& [segment, use] : segments) {
    if (shortfall > 0 && use.IsMostlyDead()) return segment;
  }
  if (segments.size() < kMaxSegments) return std::nullopt;
  const auto smaller = [](const auto& a, const auto& b) {
    return a.second.entries < b.second.entries;
  };
  return std::min_element(segments.begin(), segments.end(), smaller)->first;
}

// A second run costs every query that probes it. Deltas that are confined to a few partitions stay:
// they are how a new topic is told from the older rows.
void MergeOldestDeltas(const PartitionTable& table, std::span<const int64_t> added, double spare,
                       Merges& merges) {
  constexpr size_t kOneInWidespread = 4;
  std::vector<std::pair<int64_t, size_t>> deltas;
  for (size_t p = 0; p < table.partitions.size(); ++p) {
    const std::vector<Run>& runs = table.partitions[p].runs;
    spare -= static_cast<double>(added[p]);
    for (const Run& run : runs) {
      if (merges.Includes(p, run)) spare -= static_cast<double>(run.moments.count);
    }
    if (runs.size() > 1 && !merges.Includes(p, runs[0])) deltas.emplace_back(runs[0].segment, p);
  }
  std::sort(deltas.begin(), deltas.end());
  deltas.resize(deltas.size() -
                std::min(deltas.size(), table.partitions.size() / kOneInWidespread));
  for (const auto& [segment, p] : deltas) {
    spare -= static_cast<double>(table.partitions[p].live_count());
    if (spare < 0) break;
    merges.first_segment[p] = segment;
  }
}

void ChooseByPolicy(const PartitionTable& table, std::span<const int64_t> added, double spare,
                    Merges& merges) {
  for (size_t p = 0; p < table.partitions.size(); ++p) {
    merges.first_segment[p] = FirstToMerge(table.partitions[p], added[p]);
  }
  MergeOldestDeltas(table, added, spare, merges);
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
                    std::optional<int64_t> num_segments, double spare) {
  Merges merges = {.first_segment = std::vector(table.partitions.size(), Merges::kNone)};
  if (!num_segments) {
    ChooseByPolicy(table, added, spare, merges);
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
