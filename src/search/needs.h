// From a wide search, the least effort that would have found each of a query's neighbours.
#pragma once

#include <span>
#include <vector>

#include "search/prober.h"

namespace pilum {

struct RankedEntry {
  float distance = 0;  // exact
  EntryId id = 0;
  uint32_t probe = 0;
  uint32_t depth = 0;  // the least that keeps it among the candidates
};

// The candidates by their exact `distances`. They must be sorted by estimate. Of entries at equal
// distances any will do, so those that are easiest to find come first.
std::vector<RankedEntry> RankExactly(std::span<const Candidate> candidates,
                                     std::span<const float> distances);

struct BeamTrial {
  const float* query = nullptr;
  Effort wide;                         // with the probes that the neighbours need
  std::span<const RankedEntry> found;  // by the wide search
  size_t num_neighbours = 0;
  size_t least_ef = 1;
  uint64_t seed = 0;  // should differ from query to query
};

// For each neighbour, about the least `ef` with which a search returns it, or another entry at the
// same distance.
Result<std::vector<float>> MeasureBeamNeeds(const IndexView& view, const BeamTrial& trial,
                                            Prober& prober, SearchWork& work);

}  // namespace pilum
