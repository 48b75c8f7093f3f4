// The rows of an upsert that lack values, which they take from the rows that they replace.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "store/new_files.h"
#include "table/manifest.h"
#include "table/snapshot.h"

namespace pilum {

struct UpsertBatch {
  // Some of the dataset's columns, in its order and with its types. Null at the end of the data.
  std::shared_ptr<arrow::RecordBatch> rows;
  // For each of the dataset's columns, whether each row lacks it. Empty if none does.
  std::vector<std::vector<bool>> absent;
  // The rows that were left out for a bad vector, if any.
  std::shared_ptr<arrow::RecordBatch> dropped;

  bool is_whole() const;
};

using UpsertStream = std::function<Result<UpsertBatch>()>;

// Which stored row an upsert replaces is known only at its commit, and may change with each lost
// race. So the rows wait here, in memory or past a limit in files, until they are first filled in
// and written. After a lost race only those whose stored row has changed are written again, so that
// quick writers cannot starve a large upsert.
class PartialRows {
 public:
  // `table` has the dataset's schema. The fragments to commit are added to `files`.
  PartialRows(const Snapshot& table, int64_t max_rows_per_file, NewFiles& files);

  Status Add(const UpsertBatch& batch);
  int64_t count() const { return count_; }

  // Gives each row the values that it lacks. Row i takes them from the row `sources[first + i]` of
  // `latest`, or if that is -1 takes nulls, which is InvalidInput where a column allows none.
  Status FillFrom(const Snapshot& latest, std::span<const RowId> sources, int64_t first);

  const std::vector<FragmentRecord>& fragments() const { return filled_; }

  // The rows of those fragments that were written again, if the first of all gets the id `first`.
  RowSet OutdatedRows(RowId first) const;

 private:
  using Batch = std::shared_ptr<arrow::RecordBatch>;
  using Batches = std::function<Result<Batch>()>;

  bool Lacks(int64_t row, size_t column) const {
    return !absent_[column].empty() && absent_[column][row];
  }
  bool LacksAny(int64_t row) const;

  Status Spill();
  Result<Batches> ReadGiven(const std::vector<FragmentRecord>& fragments, const RowSet& rows) const;
  Status CheckNewRow(int64_t row, int64_t first) const;
  Status WriteFilled(const Snapshot& latest, const Batches& given, std::span<const int64_t> rows,
                     std::span<const RowId> sources);
  Result<Batch> Fill(const Snapshot& latest, const arrow::RecordBatch& given,
                     std::span<const int64_t> rows, std::span<const RowId> sources) const;

  const Snapshot& table_;
  const int64_t max_rows_per_file_;
  NewFiles& files_;

  int64_t count_ = 0;
  std::vector<std::vector<bool>> absent_;  // as in UpsertBatch, for all rows
  std::vector<bool> given_;                // for each column, whether any batch has it

  // The rows as they were given: those in files, and then those in memory.
  NewFiles spill_files_;
  std::vector<FragmentRecord> spilled_;
  int64_t spilled_rows_ = 0;
  arrow::RecordBatchVector held_;
  int64_t held_bytes_ = 0;

  // The rows as they were filled in: all of them in order, and then those written again.
  std::vector<FragmentRecord> filled_;
  int64_t filled_rows_ = 0;
  std::vector<RowId> sources_;      // of each row's newest copy
  std::vector<int64_t> positions_;  // of that copy in `filled_`
  std::vector<int64_t> outdated_;   // the positions of all other copies
};

}  // namespace pilum
