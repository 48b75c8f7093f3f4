// The values of new columns for stored rows, on their way to become a column group.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "edit/row_files.h"
#include "table/commit.h"

namespace pilum {

// The live rows of `snapshot` from the id `first` on.
Result<RowSet> LiveRowsFrom(const Snapshot& snapshot, RowId first);

struct ColumnFiles {
  SchemaPtr schema;
  std::vector<FragmentRecord> records;
};

// Each try at a commit computes only the rows that have come since the last.
class ColumnValues {
 public:
  // Gives one row for each of `rows`, which are not empty.
  using Compute = std::function<Result<ReaderPtr>(const Snapshot& latest, const RowSet& rows)>;

  ColumnValues(std::shared_ptr<Store> store, SchemaPtr schema, NewFiles& files, Compute compute,
               ProgressCallback progress = {})
      : files_(std::move(store), std::move(schema), files, {}),
        compute_(std::move(compute)),
        progress_(std::move(progress)) {}

  Result<ColumnFiles> CoverRowsOf(const Snapshot& latest);
  RowFiles& files() { return files_; }

 private:
  RowFiles files_;
  Compute compute_;
  ProgressCallback progress_;
  RowId covered_end_ = 0;
};

// `data`, which reports its rows to `progress` as the stage of that name. `total` may be 0.
ReaderPtr WithProgress(const ReaderPtr& data, const ProgressCallback& progress, std::string stage,
                       int64_t total);

}  // namespace pilum
