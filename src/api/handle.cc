#include "api/handle.h"

#include <new>

#include "api/preload.h"
#include "base/fork_safe_lock.h"
#include "table/versions.h"

namespace pilum {

SnapshotPtr Handle::snapshot() const {
  const auto lock = ForkSafeLock(this);
  return snapshot_;
}

Result<SnapshotPtr> Handle::Latest() const {
  const SnapshotPtr current = snapshot();
  return OpenLatest(current->store(), current);
}

Result<SnapshotPtr> Handle::LatestToWrite() const {
  const SnapshotPtr current = snapshot();
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr latest, OpenLatest(current->store(), current));
  ARROW_RETURN_NOT_OK(CheckSameEpoch(*current, *latest));
  return latest;
}

Status Handle::AdvanceTo(const Result<SnapshotPtr>& made) {
  if (made.ok()) Advance(*made);
  return made.status();
}

Result<WriteCounts> Handle::AdvanceTo(const Result<Written>& written) {
  ARROW_RETURN_NOT_OK(written);
  Advance(written->snapshot);
  return written->counts;
}

void Handle::Advance(SnapshotPtr snapshot) {
  // An interrupt or a lack of memory is too late to undo a commit. The first search loads the rest.
  try {
    static_cast<void>(Preload(*snapshot));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
  }
  // A later time with no higher version is a dataset that was removed and made again. The old
  // snapshot ends with the argument, outside the lock.
  const auto lock = ForkSafeLock(this);
  if (snapshot->version() > snapshot_->version() ||
      snapshot->manifest().timestamp_us > snapshot_->manifest().timestamp_us) {
    snapshot_.swap(snapshot);
  }
}

}  // namespace pilum
