#include "maintain/region.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "base/parallel.h"
#include "maintain/neighbours.h"
#include "maintain/retire.h"

namespace pilum {
namespace {

// A small repair can afford to look at more neighbours: as many as fit in this share of the index.
constexpr double kNeighbourShare = 0.15;
constexpr int64_t kLeastNeighbours = 3;
constexpr int64_t kMostNeighbours = 24;
constexpr double kSampledPerCentroid = 64;
constexpr double kLeastSampled = 4096;

struct SampledEntry {
  EntryId id = 0;
  const float* vector = nullptr;
  int32_t partition = -1;
};

std::vector<bool> WithNeighbours(const PartitionTable& table, const Rebalancing& plan) {
  std::vector<bool> chosen(table.partitions.size());
  const double affordable = kNeighbourShare * static_cast<double>(chosen.size()) /
                            static_cast<double>(plan.splits + plan.recentres + plan.joins);
  const int64_t each =
      std::clamp<int64_t>(std::llround(affordable), kLeastNeighbours, kMostNeighbours);
  Neighbours neighbours(table);
  for (size_t p = 0; p < chosen.size(); ++p) {
    if (plan.pieces[p] == Rebalancing::kUntouched) continue;
    chosen[p] = true;
    if (plan.pieces[p] == 0) continue;  // a join draws no row away from a neighbour
    neighbours.Start(p);
    for (int64_t i = 0; i < std::max(each, std::min(plan.pieces[p], kMostNeighbours)); ++i) {
      if (const std::optional<Probe> next = neighbours.Next()) chosen[next->partition] = true;
    }
  }
  return chosen;
}

// Calls visit(partition, id) for the live entries that the chosen partitions' runs hold.
Status VisitEntries(const BuildContext& context, const Survey& survey,
                    const std::vector<bool>& chosen,
                    const std::function<void(int32_t, EntryId)>& visit) {
  constexpr size_t kRunsAtOnce = 64;
  std::vector<Run> runs;
  std::vector<int32_t> owners;
  for (size_t p = 0; p < chosen.size(); ++p) {
    if (!chosen[p]) continue;
    const std::vector<Run>& own = survey.table.partitions[p].runs;
    runs.insert(runs.end(), own.begin(), own.end());
    owners.resize(runs.size(), static_cast<int32_t>(p));
  }
  const int shift = context.source.space().entry_shift();
  for (size_t first = 0; first < runs.size(); first += kRunsAtOnce) {
    const auto some = std::span(runs).subspan(first, std::min(kRunsAtOnce, runs.size() - first));
    ARROW_ASSIGN_OR_RAISE(const auto ids, ReadRunIds(*context.snapshot, some));
    for (size_t r = 0; r < ids.size(); ++r) {
      for (const EntryId id : ids[r]) {
        if (survey.live.Contains(id >> shift)) visit(owners[first + r], id);
      }
    }
  }
  return Status::OK();
}

Result<Sample> DrawFrom(const BuildContext& context, const Survey& survey, const RowSet& rows,
                        double target_size) {
  auto entries = static_cast<double>(rows.count());
  if (context.source.space().type().multi) {
    entries *= static_cast<double>(survey.size) / static_cast<double>(survey.live.count());
  }
  const double size =
      std::min(entries, std::max(kLeastSampled, entries * kSampledPerCentroid / target_size));
  const uint64_t seed = survey.table.model->spec().seed;
  return DrawSample(context.source, rows, context.sample_options(static_cast<size_t>(size), seed));
}

// By id. Calibration's queries have the lowest hashes, and must not help to place a centroid.
std::vector<SampledEntry> WithoutHeldOut(const Survey& survey, const Sample& sample) {
  const IndexSpec& spec = survey.table.model->spec();
  const double share = static_cast<double>(HeldOut(survey.size)) / static_cast<double>(survey.size);
  const auto held_out_below = static_cast<uint64_t>(share * 0x1p64);
  std::vector<SampledEntry> entries;
  for (size_t i = 0; i < sample.ids.size(); ++i) {
    if (SampleKey(spec.seed, sample.ids[i] >> spec.space.entry_shift()) < held_out_below) continue;
    entries.push_back({sample.ids[i], sample.vectors[i]});
  }
  std::sort(entries.begin(), entries.end(),
            [](const SampledEntry& a, const SampledEntry& b) { return a.id < b.id; });
  return entries;
}

Status PlaceOldEntries(const BuildContext& context, const Survey& survey,
                       const std::vector<bool>& chosen, std::span<SampledEntry> entries) {
  return VisitEntries(context, survey, chosen, [&](int32_t partition, EntryId id) {
    const auto at = std::partition_point(entries.begin(), entries.end(),
                                         [&](const SampledEntry& entry) { return entry.id < id; });
    if (at != entries.end() && at->id == id) at->partition = partition;
  });
}

Status PlaceNewEntries(const BuildContext& context, const Survey& survey,
                       std::span<SampledEntry> entries) {
  const VectorSpace& space = context.source.space();
  std::vector<SampledEntry*> fresh;
  for (SampledEntry& entry : entries) {
    if (survey.new_rows.Contains(entry.id >> space.entry_shift())) fresh.push_back(&entry);
  }
  const auto grain = static_cast<int64_t>(AssignChunkRows(space.dimension()));
  return ParallelForRanges(context.threads, std::ssize(fresh), grain,
                           [&](int64_t begin, int64_t end) {
                             std::vector<const float*> vectors;
                             for (int64_t i = begin; i < end; ++i)
                               vectors.push_back(fresh[i]->vector);
                             std::vector<int32_t> partitions(vectors.size());
                             survey.partitioner->Assign(vectors, partitions);
                             for (int64_t i = begin; i < end; ++i)
                               fresh[i]->partition = partitions[i - begin];
                             return Status::OK();
                           });
}

}  // namespace

Result<Region> SampleRegion(const BuildContext& context, const Survey& survey,
                            const Rebalancing& plan) {
  std::vector<bool> chosen = WithNeighbours(survey.table, plan);
  // The first rows of a new topic scatter over partitions far from where its centroids end up.
  for (size_t p = 0; p < chosen.size() && plan.thorough; ++p) {
    if (survey.partitions[p].changes > 0) chosen[p] = true;
  }
  ARROW_ASSIGN_OR_RAISE(const RowSet old_rows, RowsOfPartitions(context, survey, chosen));
  ARROW_ASSIGN_OR_RAISE(
      Sample sample, DrawFrom(context, survey, old_rows.Union(survey.new_rows), plan.target_size));
  std::vector<SampledEntry> entries = WithoutHeldOut(survey, sample);
  ARROW_RETURN_NOT_OK(PlaceOldEntries(context, survey, chosen, entries));
  ARROW_RETURN_NOT_OK(PlaceNewEntries(context, survey, entries));

  Region region = {.owners = std::move(sample.owners)};
  for (const SampledEntry& entry : entries) {
    if (entry.partition < 0 || !chosen[entry.partition]) continue;
    region.vectors.push_back(entry.vector);
    region.partitions.push_back(entry.partition);
  }
  int64_t total = 0;
  for (size_t p = 0; p < chosen.size(); ++p) total += chosen[p] ? survey.partitions[p].size : 0;
  region.rate = static_cast<double>(region.vectors.size() + 1) / static_cast<double>(total + 1);
  return region;
}

Result<RowSet> RowsOfPartitions(const BuildContext& context, const Survey& survey,
                                const std::vector<bool>& chosen) {
  constexpr size_t kRowsAtOnce = size_t{1} << 17;
  const int shift = context.source.space().entry_shift();
  RowSet rows;
  std::vector<RowId> pending;
  const auto flush = [&] { rows = rows.Union(RowSet::FromUnsorted(std::exchange(pending, {}))); };
  ARROW_RETURN_NOT_OK(VisitEntries(context, survey, chosen, [&](int32_t, EntryId id) {
    pending.push_back(id >> shift);
    if (pending.size() == kRowsAtOnce) flush();
  }));
  flush();
  return rows;
}

}  // namespace pilum
