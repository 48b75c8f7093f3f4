// What an audit of a multi-vector search keeps of its rounds, to tell the effort that each of its
// neighbours needed.
#pragma once

#include <span>
#include <vector>

#include "search/merge.h"

namespace pilum {

// A search of some depth takes its estimates from the last round whose own depth is no greater.
class RoundRanks {
 public:
  // `best` are the rows with the best estimates in the round of that depth, best first. Only twice
  // as many as the depth matter.
  void Add(double depth, std::span<const Hit> best);

  // The least depth from which on every search for k rows finds this one.
  float DepthNeededFor(RowId row, size_t k) const;

 private:
  struct Rank {
    RowId row;
    size_t rank;  // from 1
  };
  struct Ranking {
    double depth;
    std::vector<Rank> by_row;
  };

  std::vector<Ranking> rankings_;
};

}  // namespace pilum
