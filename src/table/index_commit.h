// Commits a change to one index.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "table/snapshot.h"

namespace pilum {

// Called on every attempt with the latest version and its record of the index, null if it has none.
// Returns the new record, nothing to drop the index, or an error such as CommitConflict.
using IndexUpdate = std::function<Result<std::optional<IndexRecord>>(const Snapshot& latest,
                                                                     const IndexRecord* current)>;

// Commits on top of the latest version, or writes no version if `update` changes nothing. An
// overwrite or restore since `base` is CommitConflict. It deletes no file.
Result<SnapshotPtr> CommitIndex(const SnapshotPtr& base, const std::string& name,
                                std::string_view operation, const IndexUpdate& update);

// Commits `record` in place of `old`. CommitConflict if that is no longer the index's record.
Result<SnapshotPtr> ReplaceIndex(const SnapshotPtr& base, const IndexRecord& old,
                                 const IndexRecord& record, std::string_view operation);

}  // namespace pilum
