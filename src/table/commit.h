// Makes the next version.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "store/new_files.h"
#include "table/manifest.h"
#include "table/snapshot.h"

namespace pilum {

// One try at a commit. `next` starts as a copy of the manifest of `latest`, with a new version and
// commit id. The `files` are removed if another writer gets there first.
struct Attempt {
  const Snapshot& latest;
  Manifest next;
  NewFiles files;
};

struct CommitPlan {
  std::string operation;
  // Edits `attempt.next`, or returns false if there is nothing to commit. It runs again on the new
  // latest version after each lost race, which is what makes writes serializable.
  std::function<Result<bool>(Attempt& attempt)> change;
  // The files written beforehand, which are kept if the commit lands or may have.
  NewFiles* files = nullptr;
  // Stands in for OpenLatest.
  std::function<Result<SnapshotPtr>(const SnapshotPtr& known)> open_latest;
  // For a change that has work to do for every row that others add, and so could lose every race.
  // After a few it commits a version that asks the others to wait for it briefly.
  bool asks_for_turn = false;
};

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
