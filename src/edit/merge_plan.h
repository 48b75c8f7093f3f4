// Decides what becomes of given and stored rows, from which of their keys match.
#pragma once

#include <cstdint>
#include <vector>

#include "edit/filled_rows.h"
#include "edit/matches.h"
#include "pilum/changes.h"

namespace pilum {

struct MergePlan {
  // The given rows to store, ascending. One names a stored row only if it takes values from it.
  std::vector<RowPair> written;
  RowSet removed;           // stored rows, the updated ones among them
  int64_t num_updated = 0;  // how many of those have a successor
};

// `given` has the rows of the last keys. Those before them are written already.
MergePlan PlanUpsert(const KeyMatches& found, const GivenRows& given);

// `given` has the rows of all keys. It leaves out `options.delete_missing`.
Result<MergePlan> PlanMerge(const KeyMatches& found, const GivenRows& given, const Snapshot& latest,
                            const MergeInsertOptions& options);

}  // namespace pilum
