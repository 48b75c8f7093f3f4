// The part of calibration that measures how wide a beam has to be.
#pragma once

#include <span>
#include <vector>

#include "search/prober.h"

namespace pilum {

struct KnownDistance {
  float distance = 0;  // exact
  EntryId id = 0;
};

struct BeamTrial {
  const float* query = nullptr;
  Effort wide;                           // with the probes that the neighbours need
  std::span<const KnownDistance> found;  // by the wide search, nearest first
  size_t num_neighbours = 0;
};

// For each neighbour, about the least `ef` with which a search returns it, or another entry at the
// same distance.
Result<std::vector<float>> MeasureBeamNeeds(const IndexView& view, const BeamTrial& trial,
                                            Prober& prober);

}  // namespace pilum
