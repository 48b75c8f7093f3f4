#include "search/prober.h"

namespace pilum {
namespace {

// The first runs of a wave, as far as the rule lets the search go, with their masks.
std::span<const FetchedRun> Admit(std::span<FetchedRun> runs, const IndexView& view,
                                  StopRule& rule) {
  size_t admitted = 0;
  while (admitted < runs.size() && !rule.IsDone()) {
    size_t entries = 0;
    size_t allowed = 0;
    for (; admitted < runs.size() && runs[admitted].probe == rule.probed(); ++admitted) {
      FetchedRun& run = runs[admitted];
      run.mask = view.MaskOf(*run.slot, run.bytes);
      entries += run.count;
      allowed += run.mask.allowed;
    }
    rule.Count(entries, allowed);
  }
  return runs.first(admitted);
}

}  // namespace

Result<std::span<Candidate>> Prober::Collect(const IndexView& view, const float* query,
                                             const Effort& effort, SearchWork& work) {
  for (size_t room = 1;; room *= 2) {
    scanner_.Start(query, effort, room);
    ARROW_ASSIGN_OR_RAISE(const std::span<Candidate> best, ProbeAndScan(view, query, effort, work));
    if (!scanner_.lacked_room()) return best;
  }
}

Result<std::span<Candidate>> Prober::ProbeAndScan(const IndexView& view, const float* query,
                                                  const Effort& effort, SearchWork& work) {
  list_.Start(query, effort.own_first);
  fetcher_.Release();
  rule_.Start(effort, view);
  std::span<Candidate> best;
  do {
    // One wave is enough unless rows are masked or scarce.
    for (size_t least = 1; !rule_.IsDone(); least *= 2) {
      ARROW_ASSIGN_OR_RAISE(const std::span<FetchedRun> wave, FetchWave(query, least));
      if (wave.empty()) break;
      ARROW_RETURN_NOT_OK(scanner_.Scan(Admit(wave, view, rule_), work));
    }
    best = scanner_.Best();
  } while (scanner_.is_full() ? !scanner_.lacked_room() && rule_.GoesOnAfter(best)
                              : rule_.GoesOnForMore(best.size()) || rule_.GoesOnAfter(best));
  work.partitions_probed += static_cast<int64_t>(rule_.probed());
  fetcher_.Release();
  return best;
}

Result<std::span<FetchedRun>> Prober::FetchWave(const float* query, size_t least) {
  fetcher_.BeginWave();
  // A probe is added after the next is routed, by when its slots have arrived from memory.
  bool more = rule_.Wants(0, least);
  for (size_t count = 0; more; ++count) {
    more = rule_.Wants(count + 1, least);
    const size_t number = rule_.probed() + count;
    fetcher_.Add(query, list_.probes()[number].probe, number);
  }
  return fetcher_.Read();
}

}  // namespace pilum
