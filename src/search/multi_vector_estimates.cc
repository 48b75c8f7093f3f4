#include "search/multi_vector_estimates.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/hash.h"
#include "base/interrupt.h"

namespace pilum {

Result<RowEstimates> RowEstimator::Estimate(const IndexView& view, const Query& query,
                                            const VectorEffort& effort, SearchWork& work) {
  // The vectors share one wave, and so one round trip, unless its list of runs grows very long.
  constexpr size_t kMostRunsInWave = size_t{1} << 16;
  const VectorIndex& index = view.index();
  const Effort scan = {.depth = effort.kept, .ef = index.model().has_beam() ? effort.kept : 0};
  gains_.clear();
  num_rows_ = 0;
  farthest_sum_ = centroid_sum_ = 0;
  bool cut = false;
  for (size_t vector = 0; vector < query.num_vectors();) {
    fetcher_.Release();
    fetcher_.BeginWave();
    run_counts_.clear();
    for (size_t v = vector, runs = 0; v < query.num_vectors() && runs < kMostRunsInWave; ++v) {
      run_counts_.push_back(AddProbes(index, query.InSpace(v), effort.probes, work));
      runs += run_counts_.back();
    }
    ARROW_ASSIGN_OR_RAISE(std::span<FetchedRun> wave, fetcher_.Read());
    for (FetchedRun& run : wave) run.mask = view.MaskOf(*run.slot, run.bytes);
    for (const size_t count : run_counts_) {
      ARROW_RETURN_NOT_OK(CheckInterrupt());
      scanner_.Start(query.InSpace(vector), scan);
      ARROW_RETURN_NOT_OK(scanner_.Scan(wave.first(count), work));
      const std::span<const Candidate> nearest = scanner_.Best();
      cut = cut || nearest.size() >= effort.kept;
      AddGains(nearest, static_cast<uint32_t>(vector++), view);
      wave = wave.subspan(count);
    }
  }
  fetcher_.Release();
  rows_.clear();
  for (const Gain& gain : gains_) {
    const float estimate = farthest_sum_ - gain.sum;  // NaN if both have overflowed
    if (gain.row >= 0) rows_.push_back({std::isnan(estimate) ? INFINITY : estimate, gain.row});
  }
  return RowEstimates{rows_, cut, centroid_sum_};
}

// Returns the number of runs that it has added to the wave.
size_t RowEstimator::AddProbes(const VectorIndex& index, const float* vector, size_t probes,
                               SearchWork& work) {
  list_.Start(vector, false);
  size_t runs = 0;
  for (size_t number = 0; number < probes && list_.Has(number); ++number) {
    const Probe probe = list_.probes()[number].probe;
    if (number == 0) centroid_sum_ += index.model().space().ToMetric(probe.distance);
    fetcher_.Add(vector, probe, number);
    runs += index.SlotsOf(probe.partition).size();
    ++work.partitions_probed;
  }
  return runs;
}

void RowEstimator::AddGains(std::span<const Candidate> nearest, uint32_t vector,
                            const IndexView& view) {
  if (nearest.empty()) return;
  const VectorSpace& space = view.index().model().space();
  float farthest = -INFINITY;
  for (const Candidate& one : nearest) farthest = std::max(farthest, one.estimate);
  farthest = space.ToMetric(farthest);
  farthest_sum_ += farthest;
  Reserve(std::min<size_t>(num_rows_ + nearest.size(), view.indexed().count()));
  for (const Candidate& one : nearest) {
    const RowId row = one.id >> space.entry_shift();
    Gain& gain = PlaceOf(row);
    num_rows_ += static_cast<size_t>(gain.row < 0);
    const float before = gain.last == vector ? gain.of_last : 0;
    const float now = std::max(before, farthest - space.ToMetric(one.estimate));
    gain = {row, gain.sum + (now - before), now, vector};
  }
}

// Keeps the table at most half full.
void RowEstimator::Reserve(size_t rows) {
  if (2 * rows <= gains_.size()) return;
  const std::vector<Gain> old = std::exchange(gains_, std::vector<Gain>(std::bit_ceil(2 * rows)));
  hash_shift_ = 64 - std::countr_zero(gains_.size());
  for (const Gain& gain : old) {
    if (gain.row >= 0) PlaceOf(gain.row) = gain;
  }
}

// The row's place, or the free one that it would take.
RowEstimator::Gain& RowEstimator::PlaceOf(RowId row) {
  size_t at = static_cast<uint64_t>(row) * kGoldenGamma >> hash_shift_;
  while (gains_[at].row != row && gains_[at].row >= 0) at = (at + 1) & (gains_.size() - 1);
  return gains_[at];
}

}  // namespace pilum
