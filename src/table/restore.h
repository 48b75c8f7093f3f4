// Commits an old version again.
#pragma once

#include "table/manifest.h"
#include "table/snapshot.h"

namespace pilum {

// Gives `next` all that `contents` holds, in a new epoch. It keeps its own version, commit id,
// time, operation and count of erasures.
void StartEpochWith(Manifest& next, const Manifest& contents);

// The new version has the rows and indexes of `source`. It works even if the latest manifest is
// damaged. NotFound if clean-up has removed `source`.
Result<SnapshotPtr> RestoreVersion(const SnapshotPtr& source);

}  // namespace pilum
