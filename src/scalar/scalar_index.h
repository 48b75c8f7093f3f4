// Creates, maintains and describes scalar indexes. SelectRows and FindKeys use them.
#pragma once

#include <optional>
#include <string>

#include "pilum/index.h"
#include "pilum/index_options.h"
#include "pilum/resources.h"
#include "table/snapshot.h"

namespace pilum {

inline constexpr char kScalarIndexType[] = "BTREE";

// Indexes the live rows of `snapshot` and commits on top of the latest version.
Result<SnapshotPtr> CreateScalarIndex(const SnapshotPtr& snapshot, const std::string& column,
                                      const std::optional<std::string>& name, bool replace);

struct OptimizedScalarIndex {
  SnapshotPtr snapshot;  // the one given, if nothing was written
  OptimizeReport report;
};

// Indexes the new rows, and merges the newest segments with them, leaving out deleted rows. Of the
// options it uses num_indices_to_merge and dry_run; of the resources, memory_limit and scratch_dir.
// CommitConflict if the index has changed since `snapshot`.
Result<OptimizedScalarIndex> OptimizeScalarIndex(const SnapshotPtr& snapshot,
                                                 const std::string& name,
                                                 const OptimizeOptions& options,
                                                 const Resources& resources = {});

// Rows whose value is null count as indexed.
Result<IndexStats> ScalarIndexStats(const Snapshot& snapshot, const IndexRecord& record);

// Reads every block, which also checks the index's structure.
Status PrewarmScalarIndex(const Snapshot& snapshot, const IndexRecord& record);

}  // namespace pilum
