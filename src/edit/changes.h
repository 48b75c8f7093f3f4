// Creating a table, and appending and deleting rows.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "edit/new_rows.h"
#include "pilum/filter.h"
#include "pilum/table_options.h"
#include "table/snapshot.h"

namespace pilum {

// Writes a table of its own: a new dataset, or with WriteMode::kOverwrite the next version of one.
// `data` comes from Conform. If another writer creates the dataset first, WriteMode::kAppend
// appends to it. An overwrite is CommitConflict unless the rows are still those of `replaced`,
// which is null if there was none.
Result<Written> WriteTable(const std::shared_ptr<Store>& store, const ReaderPtr& data,
                           const WriteOptions& options, const SnapshotPtr& replaced = nullptr);

// These apply to the latest version. An overwrite or restore since `base` is CommitConflict.
Result<Written> AppendRows(const SnapshotPtr& base, const ReaderPtr& data,
                           const WriteOptions& options);
Result<Written> DeleteRows(const SnapshotPtr& base, const Filter& filter);

Status DatasetExists(const Store& store);  // the error of WriteMode::kCreate

}  // namespace pilum
