// What happens to an index of any kind: it is named, built, found, and brought up to date.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "table/index_kind.h"

namespace pilum {

// NotFound, listing the indexes, if there is none of that name.
Result<const IndexRecord*> RequireIndex(const Snapshot& snapshot, std::string_view name);

// InvalidInput unless a new index may have this name.
Status CheckIndexName(const Snapshot& snapshot, const std::string& name, bool replace);

// Commits a new index on top of the latest version.
Result<SnapshotPtr> CommitNewIndex(const SnapshotPtr& base, const IndexRecord& record, bool replace,
                                   NewFiles& new_files);

// Builds an index of the snapshot's rows, and commits it. Its name is "<column>_idx" by default.
Result<SnapshotPtr> CreateIndex(const SnapshotPtr& snapshot, const IndexKind& kind,
                                IndexRequest request, const Resources& resources);

// Whether a revised index is made ready for the handle's queries before they can see it.
enum class Handover { kCold, kPrepared };

struct OptimizedIndex {
  SnapshotPtr snapshot;  // the version that it made or, if none, looked at
  OptimizeReport report;
};

// One try at IndexKind::Optimize, with its commit. CommitConflict if the index has changed since
// `snapshot`.
Result<OptimizedIndex> ReviseIndex(const SnapshotPtr& snapshot, const IndexKind& kind,
                                   const IndexRecord& old, const OptimizeOptions& options,
                                   const Resources& resources, Handover handover);

}  // namespace pilum
