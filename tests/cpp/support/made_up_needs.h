#pragma once

#include <vector>

#include "base/hash.h"

namespace pilum::testing {

// For each query and neighbour, a need such that an effort of x misses `scale` / x of them.
inline std::vector<std::vector<float>> ParetoNeeds(size_t queries, size_t k, uint64_t seed,
                                                   double scale = 1) {
  Random random(seed);
  std::vector<std::vector<float>> needs(queries, std::vector<float>(k));
  for (std::vector<float>& query : needs) {
    for (float& need : query) need = static_cast<float>(scale / (1 - random.Unit()));
  }
  return needs;
}

}  // namespace pilum::testing
