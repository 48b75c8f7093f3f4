// What AUTO builds: each kind of index that it may choose is tried on a few thousand sampled rows,
// and the work of a query there is scaled to the whole.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/matrix.h"
#include "base/status.h"
#include "index/spec.h"

namespace pilum {

// How many sampled entries the trial takes, besides the held-out ones; 0 if there are too few.
size_t TrialSize(int64_t entries);

struct TrialRows {
  Rows queries;
  Rows rows;            // in random order
  int64_t entries = 0;  // how many they stand for
};

// The work of one query, at k = 10, in one kind of index.
struct TrialWork {
  IndexSpec spec;
  double probes = 0;
  double scanned_bytes = 0;
  double reranked_rows = 0;
};

// In the order of IndexSpec::Choices.
Result<std::vector<TrialWork>> RunTrials(std::span<const IndexSpec> choices, const TrialRows& trial,
                                         int threads);

// The position of the one to build. Guests take space and time, so each has to save some work.
size_t CheapestTrial(std::span<const TrialWork> trials);

// Both steps. The result depends only on the rows and the choices.
Result<size_t> ChooseByTrial(std::span<const IndexSpec> choices, const TrialRows& trial,
                             int threads);

}  // namespace pilum
