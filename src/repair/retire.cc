#include "repair/retire.h"

#include <algorithm>
#include <atomic>
#include <optional>

#include "base/parallel.h"
#include "builder/moment_sums.h"
#include "ivf/vector_index.h"

namespace pilum {
namespace {

class Retirer {
 public:
  Retirer(const BuildContext& context, const Model& model, const RowSet& live,
          const RowSet& deleted)
      : context_(context), model_(model), live_(live), deleted_(deleted) {}

  Result<int64_t> Retire(std::span<Partition> partitions) const {
    std::vector<Run> runs;
    for (const Partition& partition : partitions) {
      runs.insert(runs.end(), partition.runs.begin(), partition.runs.end());
    }
    ARROW_ASSIGN_OR_RAISE(const auto ids, ReadRunIds(*context_.snapshot, runs));
    int64_t total = 0;
    size_t next = 0;
    for (Partition& partition : partitions) {
      for (Run& run : partition.runs) {
        const int64_t before = run.moments.count;
        ARROW_RETURN_NOT_OK(RetireFrom(run, ids[next++]));
        partition.changes += before - run.moments.count;
        total += before - run.moments.count;
      }
    }
    return total;
  }

 private:
  RowId RowOf(EntryId id) const { return id >> model_.space().entry_shift(); }

  std::vector<EntryId> EntriesOf(const RowSet& rows, std::span<const EntryId> ids) const {
    std::vector<EntryId> found;
    for (const EntryId id : ids) {
      if (rows.Contains(RowOf(id))) found.push_back(id);
    }
    return found;
  }

  Status RetireFrom(Run& run, std::span<const EntryId> ids) const {
    const std::vector<EntryId> gone = EntriesOf(deleted_, ids);
    if (gone.empty()) return Status::OK();
    const std::vector<EntryId> left = EntriesOf(live_, ids);
    if (run.moments.count == std::ssize(left)) return Status::OK();
    run.id = Run::kUnsaved;
    ARROW_ASSIGN_OR_RAISE(const std::optional<Moments> rest, Subtract(run, gone, left.size()));
    if (rest) {
      run.moments = *rest;
      return Status::OK();
    }
    return MeasureMoments(context_.source, model_, left, run.anchor).Value(&run.moments);
  }

  // Nothing if measuring the entries that are left is cheaper or more accurate, or if compaction
  // has removed some of the deleted vectors.
  Result<std::optional<Moments>> Subtract(const Run& run, std::span<const EntryId> gone,
                                          size_t left) const {
    if (gone.size() >= left || run.moments.count != static_cast<int64_t>(gone.size() + left)) {
      return std::nullopt;
    }
    ARROW_ASSIGN_OR_RAISE(const bool stored, AreStored(gone));
    if (!stored) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(const Moments lost,
                          MeasureMoments(context_.source, model_, gone, run.anchor));
    if (lost.squares > run.moments.squares / 2) return std::nullopt;
    std::vector<float> sum(model_.dimension());
    for (size_t j = 0; j < sum.size(); ++j) sum[j] = run.moments.sum.get()[j] - lost.sum.get()[j];
    return Moments{run.moments.count - lost.count, run.moments.squares - lost.squares,
                   ShareVector(sum)};
  }

  Result<bool> AreStored(std::span<const EntryId> ids) const {
    const size_t step = context_.source.batch_rows();
    for (size_t first = 0; first < ids.size(); first += step) {
      std::vector<RowId> rows(std::min(step, ids.size() - first));
      for (size_t i = 0; i < rows.size(); ++i) rows[i] = RowOf(ids[first + i]);
      std::vector<VectorRef> refs(rows.size());
      Pins pins;
      ARROW_RETURN_NOT_OK(context_.source.column().Fetch(rows, refs, pins, Access::kSweep));
      const auto absent = [](const VectorRef& ref) { return ref.count == 0; };
      if (std::any_of(refs.begin(), refs.end(), absent)) return false;
    }
    return true;
  }

  const BuildContext& context_;
  const Model& model_;
  const RowSet& live_;
  const RowSet& deleted_;
};

}  // namespace

Result<std::vector<std::vector<EntryId>>> ReadRunIds(const Snapshot& snapshot,
                                                     std::span<const Run> runs,
                                                     Residence residence) {
  constexpr int64_t kIdBytes = sizeof(EntryId);
  Pins pins;
  std::vector<FileRange> ranges;
  for (const Run& run : runs) {
    ARROW_ASSIGN_OR_RAISE(const auto file, snapshot.OpenFile(*run.file));
    pins.push_back(file);
    const int64_t first = residence == Residence::kAtHome ? 0 : run.at_home();
    const int64_t count = residence == Residence::kAtHome ? run.at_home() : run.guests;
    ranges.push_back({file.get(), {run.range.offset + first * kIdBytes, count * kIdBytes}});
  }
  std::vector<const uint8_t*> bytes(ranges.size());
  ARROW_RETURN_NOT_OK(ReadRanges(ranges, bytes, pins));
  std::vector<std::vector<EntryId>> ids;
  for (size_t r = 0; r < runs.size(); ++r) {
    const std::span<const EntryId> stored = IdsOf(bytes[r], ranges[r].range.size / kIdBytes);
    std::transform(stored.begin(), stored.end(), ids.emplace_back(stored.size()).begin(), EntryOf);
  }
  return ids;
}

Result<int64_t> RetireDeletedRows(const BuildContext& context, const RowSet& live,
                                  PartitionTable& table) {
  const RowSet indexed = table.covered.Subtract(table.skipped);
  const RowSet deleted = indexed.Subtract(live).Subtract(table.retired);
  table.retired = table.retired.Union(deleted);
  // Rows that were deleted before they could be indexed are in no run.
  const bool all_counted =
      !table.model->space().type().multi && table.live_count() == indexed.Intersect(live).count();
  if (deleted.empty() || all_counted) return 0;

  constexpr int64_t kEntriesAtOnce = 1 << 14;
  const int64_t partitions = std::ssize(table.partitions);
  const int64_t grain = std::max<int64_t>(kEntriesAtOnce * partitions / (table.count() + 1), 1);
  const Retirer retirer(context, *table.model, live, deleted);
  std::atomic<int64_t> total = 0;
  ARROW_RETURN_NOT_OK(ParallelForRanges(
      context.threads, partitions, grain, [&](int64_t begin, int64_t end) -> Status {
        ARROW_ASSIGN_OR_RAISE(
            const int64_t found,
            retirer.Retire(std::span(table.partitions).subspan(begin, end - begin)));
        total += found;
        return Status::OK();
      }));
  return total.load();
}

}  // namespace pilum
