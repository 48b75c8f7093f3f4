// Joins small fragments and drops deleted rows and dropped columns. Row ids stay, so no index is
// touched.
#pragma once

#include "pilum/table_options.h"
#include "table/compaction_policy.h"
#include "table/snapshot.h"

namespace pilum {

struct Compacted {
  SnapshotPtr snapshot;  // the version that was made, or `base` if there was nothing to do
  CompactReport report;
};

Result<CompactionPolicy> PolicyFor(const CompactOptions& options);

// What CompactFragments would report, with an estimate of the bytes.
Result<CompactReport> PlanCompaction(const Snapshot& base, const CompactionPolicy& policy);

// Plans on `base` and commits on the latest version. CommitConflict if another compaction, an
// overwrite or a restore got to the same fragments first.
Result<Compacted> CompactFragments(const SnapshotPtr& base, const CompactionPolicy& policy);

}  // namespace pilum
