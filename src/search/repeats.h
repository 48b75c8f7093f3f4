// A row that is a guest in other partitions can be a candidate several times.
#pragma once

#include <cstdint>
#include <vector>

#include "quantize/candidates.h"
#include "search/candidate.h"

namespace pilum {

// Reusable without allocating.
class RepeatJoiner {
 public:
  // Leaves each entry once, with its lowest estimate and its first probe. Of those outside heaps it
  // keeps the best `depth`.
  void Join(std::vector<Candidate>& candidates, size_t depth);

 private:
  void KeepBest(std::vector<Candidate>& candidates, size_t depth);

  std::vector<uint32_t> places_;  // a hash table of positions in `joined_`, from 1
  std::vector<Candidate> joined_;
  std::vector<Candidates::Key> keys_;
};

}  // namespace pilum
