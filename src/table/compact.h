// Joins small fragments and drops deleted rows and dropped columns. Row ids stay, so no index is
// touched.
#pragma once

#include "pilum/table_options.h"
#include "table/snapshot.h"

namespace pilum {

struct Compacted {
  SnapshotPtr snapshot;  // the version that was made, or `base` if there was nothing to do
  CompactReport report;
};

enum class SmallFragments { kJoin, kLeave };  // those that need no rewriting themselves

// Plans on `base` and commits on the latest version. CommitConflict if another compaction, an
// overwrite or a restore got to the same fragments first.
Result<Compacted> CompactFragments(const SnapshotPtr& base, const CompactOptions& options,
                                   SmallFragments small = SmallFragments::kJoin);

}  // namespace pilum
