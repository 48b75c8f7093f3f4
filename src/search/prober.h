// The index's part of one query: route, fetch and scan, until the stop rule is content.
#pragma once

#include <span>

#include "search/route.h"
#include "search/scan.h"
#include "search/stop_rule.h"

namespace pilum {

// Serves one index on one thread, and does not allocate once it is warm.
class Prober {
 public:
  explicit Prober(const VectorIndex& index)
      : scanner_(index.model()), list_(index, &scanner_.scorer()), fetcher_(index), rule_(list_) {}
  Prober(const Prober&) = delete;
  Prober& operator=(const Prober&) = delete;

  // At most effort.depth allowed entries, and those of heaps, in no order, valid until the next
  // call. `query` is in the index's space.
  Result<std::span<Candidate>> Collect(const IndexView& view, const float* query,
                                       const Effort& effort, SearchWork& work);

  // Those that the last call routed to, in order.
  std::span<const RoutedProbe> probes() const { return list_.probes(); }
  float ReachOf(size_t probe, bool stretched) const { return rule_.ReachOf(probe, stretched); }

 private:
  Result<std::span<Candidate>> ProbeAndScan(const IndexView& view, const float* query,
                                            const Effort& effort, SearchWork& work);
  Result<std::span<FetchedRun>> FetchWave(const float* query, size_t least);

  RunScanner scanner_;
  ProbeList list_;
  RunFetcher fetcher_;
  StopRule rule_;
};

}  // namespace pilum
