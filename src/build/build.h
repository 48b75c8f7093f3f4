// The build plan: sample, train, map, reduce, calibrate, commit.
#pragma once

#include <string>

#include "build/context.h"
#include "index/partition_table.h"
#include "pilum/dataset.h"
#include "store/new_files.h"

namespace pilum {

Result<ModelPtr> TrainIndexModel(const SnapshotPtr& snapshot, const std::string& column,
                                 const IndexOptions& options, const Resources& resources);

// Map, reduce and calibrate: a table of `rows` under `model`, with its runs written.
Result<PartitionTable> BuildTable(const BuildContext& context, ModelPtr model, const RowSet& rows,
                                  NewFiles& new_files);

// Builds an index of the snapshot's rows, and commits it on top of the latest version.
Result<SnapshotPtr> CreateIndex(const SnapshotPtr& snapshot, const std::string& column,
                                const CreateIndexOptions& options, const Resources& resources);

}  // namespace pilum
