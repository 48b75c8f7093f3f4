#include "build/calibrate.h"

#include <numeric>
#include <tuple>

#include "base/parallel.h"
#include "build/calibrate_beam.h"
#include "build/calibrate_task.h"
#include "index/sample.h"
#include "search/prober.h"

namespace pilum {
namespace {

constexpr size_t kNeighbours = kCalibratedK.back();
constexpr size_t kPilotQueries = 32;

// For each query, the effort that each of its neighbours needs, nearest neighbour first.
using Needs = std::vector<std::vector<float>>;

struct Traces {
  explicit Traces(size_t count) : ids(count), probes(count), depths(count), beams(count) {}

  std::vector<std::vector<EntryId>> ids;
  Needs probes;
  Needs depths;
  Needs beams;
};

// Whether more than a few neighbours lie in the far half of a search, so that it may miss others.
bool IsCrowded(const Needs& needs, double effort) {
  size_t total = 0;
  size_t far = 0;
  for (const std::vector<float>& query : needs) {
    total += query.size();
    far += std::count_if(query.begin(), query.end(), [&](float need) { return need > effort / 2; });
  }
  return far * 100 > total;
}

class Calibrator {
 public:
  Calibrator(const BuildContext& context, const IndexView& view, const Sample& queries)
      : context_(context), view_(view), queries_(queries), space_(context.source.space()) {}

  // Widens a search of a few queries until its far half adds next to nothing.
  Result<Effort> FindWideEffort() const {
    const auto partitions = static_cast<double>(view_.index().table().partitions.size());
    Effort effort = {.probes = std::min(16.0, partitions),
                     .weigh_probes = true,
                     .min_entries = 8 * kNeighbours,
                     .depth = 3 * kNeighbours};
    for (;;) {
      effort.ef = std::max(effort.ef, effort.depth);
      ARROW_ASSIGN_OR_RAISE(const Traces pilot, Trace(kPilotQueries, effort, nullptr));
      const bool wider = effort.probes < partitions && IsCrowded(pilot.probes, effort.probes);
      const bool deeper = static_cast<int64_t>(effort.depth) < view_.index().count() &&
                          IsCrowded(pilot.depths, static_cast<double>(effort.depth));
      const bool broader = static_cast<int64_t>(effort.ef) < view_.index().count() &&
                           IsCrowded(pilot.beams, static_cast<double>(effort.ef));
      if (!wider && !deeper && !broader) return effort;
      if (broader) effort.ef *= 2;
      if (wider) effort.probes = std::min(1.5 * effort.probes, partitions);
      if (deeper) effort.depth += effort.depth / 2;
    }
  }

  Result<Traces> Trace(size_t count, const Effort& effort, ProgressStage* progress) const {
    Traces traces(std::min(count, queries_.ids.size()));
    ARROW_RETURN_NOT_OK(ParallelForRanges(
        context_.threads, std::ssize(traces.ids), 8, [&](int64_t begin, int64_t end) -> Status {
          Prober prober(view_.index());
          EntryBatch batch;
          for (int64_t q = begin; q < end; ++q) {
            ARROW_RETURN_NOT_OK(TraceQuery(q, effort, prober, batch, traces));
          }
          if (progress != nullptr) progress->Advance(end - begin);
          return Status::OK();
        }));
    return traces;
  }

 private:
  Status TraceQuery(size_t q, Effort effort, Prober& prober, EntryBatch& batch,
                    Traces& traces) const {
    const float* query = queries_.vectors[q];
    effort.hidden = queries_.ids[q];
    SearchWork work;
    ARROW_ASSIGN_OR_RAISE(std::span<Candidate> candidates,
                          prober.Collect(view_, query, effort, work));
    const auto own = [&](const Candidate& candidate) {
      return (candidate.id ^ queries_.ids[q]) >> space_.entry_shift() == 0;
    };
    candidates = {candidates.begin(), std::remove_if(candidates.begin(), candidates.end(), own)};
    std::sort(candidates.begin(), candidates.end(), [](const Candidate& a, const Candidate& b) {
      return std::tie(a.estimate, a.probe, a.id) < std::tie(b.estimate, b.probe, b.id);
    });

    // Of neighbours at equal distances any will do, so those that are easiest to find come first.
    std::vector<std::pair<float, uint32_t>> exact;
    std::vector<EntryId> ids;
    for (size_t first = 0; first < candidates.size(); first += ids.size()) {
      ids.resize(std::min(AssignChunkRows(space_.dimension()) / 4, candidates.size() - first));
      for (size_t i = 0; i < ids.size(); ++i) ids[i] = candidates[first + i].id;
      ARROW_RETURN_NOT_OK(context_.source.ReadEntries(ids, batch));
      for (const float* vector : batch.vectors) {
        exact.emplace_back(Distance(space_.geometry(), query, vector, space_.dimension()),
                           exact.size());
      }
    }
    std::sort(exact.begin(), exact.end());
    std::vector<KnownDistance> known;
    for (const auto& [distance, rank] : exact) known.push_back({distance, candidates[rank].id});
    exact.resize(std::min(exact.size(), kNeighbours));
    for (const auto& [distance, rank] : exact) {
      traces.ids[q].push_back(candidates[rank].id);
      traces.probes[q].push_back(static_cast<float>(candidates[rank].probe + 1));
      traces.depths[q].push_back(static_cast<float>(rank + 1));
    }
    if (!view_.index().model().has_beam() || exact.empty()) return Status::OK();
    effort.probes = *std::max_element(traces.probes[q].begin(), traces.probes[q].end());
    ARROW_ASSIGN_OR_RAISE(traces.beams[q],
                          MeasureBeamNeeds(view_, {query, effort, known, exact.size()}, prober));
    return Status::OK();
  }

  const BuildContext& context_;
  const IndexView& view_;
  const Sample& queries_;
  const VectorSpace& space_;
};

}  // namespace

Result<Calibration> Calibrate(const BuildContext& context, const PartitionTable& table) {
  if (context.workers != nullptr) return CalibrateOnWorker(context, table);
  ARROW_ASSIGN_OR_RAISE(const VectorIndexPtr index, VectorIndex::Make(*context.snapshot, table));
  ARROW_ASSIGN_OR_RAISE(const RowSet live, context.snapshot->LiveRows());
  const IndexView view(index, live);
  const auto entries = static_cast<int64_t>(static_cast<double>(index->count()) * view.share());
  ARROW_ASSIGN_OR_RAISE(const Sample queries, DrawSample(context.source, view.indexed(),
                                                         {.size = HeldOut(entries),
                                                          .seed = table.model->spec().seed,
                                                          .threads = context.threads}));
  ProgressStage progress(context.progress(), "calibrate", std::ssize(queries.ids));
  const Calibrator calibrator(context, view, queries);
  ARROW_ASSIGN_OR_RAISE(const Effort wide, calibrator.FindWideEffort());
  ARROW_ASSIGN_OR_RAISE(const Traces traces, calibrator.Trace(kMaxHeldOut, wide, &progress));
  progress.Finish();
  return Calibration{.probes = EffortCurve::Fit(traces.probes),
                     .beam = EffortCurve::Fit(traces.beams),
                     .depth = EffortCurve::Fit(traces.depths),
                     .num_entries = entries};
}

}  // namespace pilum
