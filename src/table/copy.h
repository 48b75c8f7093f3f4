// Makes a new dataset of one version of another.
#pragma once

#include <memory>
#include <string>

#include "pilum/table_options.h"
#include "table/snapshot.h"

namespace pilum {

// The store at `uri`. Between two S3 URIs, empty `options` stand for those of the source.
// InvalidInput if it is the source's, or lies inside it.
Result<std::shared_ptr<Store>> OpenCopyDestination(const Snapshot& source, const std::string& uri,
                                                   const StorageOptions& options);

// Copies the files under the names that they have, checking every byte, and then commits version 1.
// InvalidInput if there is a dataset already, and CommitConflict if one is made meanwhile.
Result<SnapshotPtr> CopyVersion(const SnapshotPtr& source,
                                const std::shared_ptr<Store>& destination,
                                const ProgressCallback& progress_callback);

}  // namespace pilum
