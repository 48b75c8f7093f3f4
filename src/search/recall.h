#pragma once

#include <optional>

#include "pilum/searcher.h"
#include "search/plan.h"

namespace pilum {

// The mean share of the k exactly nearest rows that a search of `index` returns; a row at the same
// distance as the k-th counts too. The search is that of a new handle. Without `queries`, sampled
// rows are queries, and they and their copies are left out of the results.
Result<double> MeasureRecall(const SnapshotPtr& snapshot, const IndexRecord& index,
                             SearchOptions options, const std::optional<Queries>& queries);

}  // namespace pilum
