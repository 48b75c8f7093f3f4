// Calibrating an index on a sample of the user's own queries.
#pragma once

#include <string>

#include "pilum/filter.h"
#include "pilum/searcher.h"
#include "table/snapshot.h"

namespace pilum {

// Audits the queries and commits the evidence with the index, in place of any for the same filter.
Result<SnapshotPtr> CalibrateOnQueries(const SnapshotPtr& snapshot, const std::string& name,
                                       const Queries& queries, const Filter& filter);

}  // namespace pilum
