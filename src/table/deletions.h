// The ids that are no longer live. They belong to the version, not to a fragment, so compaction
// leaves them alone and cannot lose a delete that overtakes it.
#pragma once

#include "table/commit.h"

namespace pilum {

Result<RowSet> ReadLiveRows(const Snapshot& snapshot);

// Adds `rows` to the deletions of `attempt.next`. A few go into the manifest; more go into a file,
// which absorbs the newest files of about its size. So there are O(log n) files, and each id is
// rewritten O(log n) times.
Status AddDeletions(Attempt& attempt, const RowSet& rows);

}  // namespace pilum
