// The build plan: sample, train, map, reduce, calibrate, save.
#pragma once

#include <string>

#include "builder/context.h"
#include "ivf/partition_table.h"
#include "pilum/dataset.h"
#include "store/new_files.h"
#include "table/index_kind.h"

namespace pilum {

Result<ModelPtr> TrainIndexModel(const SnapshotPtr& snapshot, const std::string& column,
                                 const IndexOptions& options, const Resources& resources);

// The context for indexing `rows` with a model, which must fit the column.
Result<BuildContext> ContextForModel(const SnapshotPtr& snapshot, const std::string& column,
                                     const Model& model, const RowSet& rows,
                                     const Resources& resources, std::string_view purpose);

// Map and reduce: writes `rows` as the first segment of an empty table.
Status MapAndReduce(const BuildContext& context, const RowSet& rows, PartitionTable& table,
                    NewFiles& new_files);

// Completes a table that has the runs of `rows`: what it covers, its baseline and its calibration.
Status FinishTable(const BuildContext& context, const RowSet& rows, PartitionTable& table);

// Map, reduce and calibrate: a table of `rows` under `model`, with its runs written.
Result<PartitionTable> BuildTable(const BuildContext& context, ModelPtr model, const RowSet& rows,
                                  NewFiles& new_files);

// Builds an index of the snapshot's rows, and saves it.
Result<IndexRecord> BuildVectorIndex(const IndexJob& job, const IndexRequest& request);

}  // namespace pilum
