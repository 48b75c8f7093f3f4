#pragma once

#include <cstdint>

#include "ivf/source.h"

namespace pilum {

struct Candidate {
  EntryId id = 0;
  float estimate = 0;    // in the index's space
  uint32_t probe = 0;    // how many partitions were probed before its own
  bool in_heap = false;  // see Candidates
};

}  // namespace pilum
