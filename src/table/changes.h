// The writes that change rows. Their `data` has exactly the types that are stored.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pilum/filter.h"
#include "pilum/table_options.h"
#include "table/partial_rows.h"
#include "table/snapshot.h"

namespace pilum {

struct Written {
  SnapshotPtr snapshot;  // the version that was made, or the latest if nothing changed
  WriteCounts counts;
};

// Writes a table of its own: a new dataset, or with WriteMode::kOverwrite the next version of one.
// If another writer creates the dataset first, WriteMode::kAppend appends to it. An overwrite is
// CommitConflict unless the rows are still those of `replaced`, which is null if there was none.
Result<Written> WriteTable(const std::shared_ptr<Store>& store, arrow::RecordBatchReader& data,
                           const WriteOptions& options, const SnapshotPtr& replaced = nullptr);

// These apply to the latest version. An overwrite or restore since `base` is CommitConflict.
Result<Written> AppendRows(const SnapshotPtr& base, arrow::RecordBatchReader& data,
                           const WriteOptions& options);
Result<Written> DeleteRows(const SnapshotPtr& base, const Filter& filter);
Result<Written> UpsertRows(const SnapshotPtr& base, const UpsertStream& data,
                           const std::vector<std::string>& on,
                           const std::optional<Filter>& delete_missing,
                           const WriteOptions& options);

Status DatasetExists(const Store& store);  // the error of WriteMode::kCreate

}  // namespace pilum
