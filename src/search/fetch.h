// The second step of a query: the runs of some probes, read in one round trip.
#pragma once

#include <span>
#include <vector>

#include "search/index_view.h"

namespace pilum {

struct FetchedRun {
  const RunSlot* slot;
  const uint8_t* bytes;
  float anchor_distance;  // from the query
  uint32_t probe;         // the number of its partition's probe
  size_t count;           // these two are the slot's, which a scan would have to fetch again
  int64_t size;
  IndexView::Mask mask;  // set by whoever admits it to the scan

  RunBody body() const { return BodyOf(bytes, {0, size}, count); }
};

// Serves one index on one thread.
class RunFetcher {
 public:
  explicit RunFetcher(const VectorIndex& index) : index_(index) {}

  void BeginWave() { runs_.clear(); }
  void Add(const float* query, Probe probe, size_t number);

  // The wave's runs, in the order of their probes. Their bytes stay readable until Release.
  Result<std::span<FetchedRun>> Read();
  void Release() { pins_.clear(); }

 private:
  const VectorIndex& index_;
  std::vector<FetchedRun> runs_;
  std::vector<FileRange> ranges_;
  std::vector<const uint8_t*> bytes_;
  Pins pins_;
};

}  // namespace pilum
