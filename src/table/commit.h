// Makes the next version.
#pragma once

#include <span>
#include <string>

#include "table/attempt.h"

namespace pilum {

// Returns the version that was made, or the latest if there was nothing to commit.
Result<SnapshotPtr> Commit(const SnapshotPtr& base, const CommitPlan& plan);

// CommitConflict if the dataset was overwritten or restored between the two.
Status CheckSameEpoch(const Snapshot& base, const Snapshot& latest);

// The same, and also if an erasure began: files made from `base` may hold what that erases, and it
// removes those that it finds.
Status CheckFilesStillFit(const Snapshot& base, const Snapshot& latest);

// CommitConflict if rows or columns were added, deleted or changed between the two. It reads no
// file.
Status CheckSameRows(const Snapshot& base, const Snapshot& latest);

// CommitConflict if a file that is about to be committed is gone.
Status CheckStillThere(Store& store, const std::string& path);
Status CheckAllStillThere(Store& store, std::span<const std::string> paths);

int64_t NowMicroseconds();

}  // namespace pilum
