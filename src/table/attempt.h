// One try at making the next version.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "store/new_files.h"
#include "table/manifest.h"
#include "table/snapshot.h"

namespace pilum {

// What the writes of one commit do to the rows.
struct RowChanges {
  std::vector<FragmentRecord> appended;
  RowSet deleted;
};

// `next` starts as a copy of the manifest of `latest`, with a new version and commit id, and with
// the `rows` of any earlier writes in the same commit. The `files` are removed if another writer
// gets there first.
struct Attempt {
  const Snapshot& latest;
  Manifest next;
  NewFiles files;
  RowChanges rows;
};

// For a change that runs in its handle's CommitQueue: on any thread, while other writes wait, and
// with no interrupt. So it must be quick, and call no callback.
struct Queueing {
  // Does the slow part of the change beforehand, on the writer's own thread. False if this try
  // cannot be made quick.
  std::function<Result<bool>(const Snapshot& latest)> catch_up;
  // Called after the change: whether it would have done anything else, had it seen a table of the
  // `added` rows as well, and not the `deleted` ones. Without this it shares no commit.
  std::function<Result<bool>(const Snapshot& added, const RowSet& deleted)> is_affected_by;
};

struct CommitPlan {
  std::string operation;
  // Edits `attempt.next`, or returns false if there is nothing to commit. It runs again on the new
  // latest version after each lost race, which is what makes writes serializable.
  std::function<Result<bool>(Attempt& attempt)> change;
  // The files written beforehand, which are kept if the commit lands or may have.
  NewFiles* files = nullptr;
  // Stands in for OpenLatest, in a plan that is not queued.
  std::function<Result<SnapshotPtr>(const SnapshotPtr& known)> open_latest;
  // Whether a try takes longer than a small write, and so could lose every race. After a few it
  // then commits a version that asks the others to wait for it briefly.
  std::function<bool()> is_slow;
  std::optional<Queueing> queueing;
};

inline bool Always() { return true; }

Attempt StartAttempt(const Snapshot& latest, const std::string& operation);

// Whether `failure`, of a read of `latest`, only means that clean-up took it after a later commit.
bool WasOvertaken(const Snapshot& latest, const Status& failure);

// Runs the plan's change, and checks that its files are still there.
Result<bool> ApplyPlan(const CommitPlan& plan, Attempt& attempt);

// Publishes `attempt.next`, and settles the attempt's files and `other_files`. Null if another
// writer got there first.
Result<SnapshotPtr> FinishAttempt(Attempt& attempt, std::span<NewFiles* const> other_files);

}  // namespace pilum
