// Adds columns to the stored rows, and writes nothing else. Row ids and indexes stay as they are.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "edit/column_values.h"
#include "pilum/changes.h"

namespace pilum {

// All of these commit on the latest version, and cover the rows that it has. They are
// CommitConflict if another writer takes one of the names, or changes a column that they read.

Result<SnapshotPtr> AddNullColumns(const SnapshotPtr& base, const SchemaPtr& schema);

// `parameters` has no SQL of its own.
Result<SnapshotPtr> AddSqlColumns(const SnapshotPtr& base, const Assignments& assignments,
                                  const Filter& parameters, const ProgressCallback& progress);

// `data` has one row for each live row of `base`, in their order. Later rows get nulls; it is
// CommitConflict if they may have replaced some of those.
Result<SnapshotPtr> AddGivenColumns(const SnapshotPtr& base, const ReaderPtr& data,
                                    const SchemaPtr& schema, const ProgressCallback& progress);

// A left join: each stored row gets the other columns of the row of `data` that has its key, or
// nulls. `left_on` may be the row id. `schema`, if not null, has the types to store.
Result<SnapshotPtr> AddJoinedColumns(const SnapshotPtr& base, const ReaderPtr& data,
                                     const std::string& left_on, const std::string& right_on,
                                     SchemaPtr schema, const ProgressCallback& progress);

// What the ways to add columns share.

struct ColumnAddition {
  std::string operation = "add_columns";
  std::vector<std::string> read_columns;
  // Called on each try, with the version that it commits on.
  std::function<Result<ColumnFiles>(const Snapshot& latest)> cover;
  NewFiles* files = nullptr;
};

Result<SnapshotPtr> CommitColumns(const SnapshotPtr& base, const ColumnAddition& addition);

// New columns are, so that rows which are appended without them still fit.
SchemaPtr AllNullable(const arrow::Schema& schema);

// CommitConflict if one of these columns has other values in `latest`, or is gone.
Status CheckSameInputs(const Snapshot& base, const Snapshot& latest,
                       const std::vector<std::string>& columns);

// InvalidInput if the table has a column of one of these names.
Status CheckNewNames(const Snapshot& table, const arrow::Schema& added);

// Conform for new columns, which may all be null. Without a `schema` it is inferred, and it
// widens unless it was `declared`. The stream is
// InvalidInput unless it has `count` rows; `source` is what that message calls the data.
Result<ReaderPtr> ConformNewColumns(const ReaderPtr& data, const SchemaPtr& schema, bool declared,
                                    int64_t count, std::string source);

}  // namespace pilum
