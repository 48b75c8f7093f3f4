// Maximal marginal relevance (Carbonell and Goldstein, 1998), in the metric's own distances.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ivf/space.h"
#include "search/fusion.h"
#include "table/vector_column.h"

namespace pilum {

// The positions of k of the candidates, which come best first. Each next one has the least
//   (1 - diversity) * its distance to the query - diversity * its distance to the nearest chosen
//   row.
// Candidates that have a score are ranked by that instead, spread over the same range of distances.
Result<std::vector<size_t>> ChooseDiverse(const VectorColumn& column, const VectorSpace& space,
                                          std::span<const RankedRow> candidates, double diversity,
                                          int64_t k);

}  // namespace pilum
