// The rows that a write appends, and what becomes of a write when the columns change under it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include "edit/column_values.h"
#include "edit/row_files.h"
#include "pilum/table_options.h"
#include "table/commit.h"

namespace pilum {

struct Written {
  SnapshotPtr snapshot;  // the version that was made, or the latest if nothing changed
  WriteCounts counts;
  bool must_restart = false;  // for Restarting
};

// From this many rows on, a try at a commit takes longer than a whole small write.
inline constexpr int64_t kRowsOfSlowWrite = 1000;

// Commits `plan`, unless the columns have changed since `base` or an erasure has begun. What was
// prepared on `base` is then of no use, and the result says so.
Result<Written> CommitOrRestart(const SnapshotPtr& base, CommitPlan plan);

// Calls `write` with `base`, and again with a later version while it must restart. A write that
// does not fit the later one is CommitConflict.
Result<Written> Restarting(const SnapshotPtr& base,
                           const std::function<Result<Written>(const SnapshotPtr& base)>& write);

// CommitConflict if `name` was a vector column in `seen`, and is another one in `latest`. Vectors
// of two models can have one type, so nothing else would stop a writer that is behind the times.
Status CheckSameVectorColumn(const Snapshot& seen, const Snapshot& latest, const std::string& name);
// `data`, which fails in that way for any of its columns.
ReaderPtr CheckSameVectorColumns(const ReaderPtr& data, const SnapshotPtr& seen,
                                 const SnapshotPtr& latest);

// They have the columns of `base`, some perhaps with a wider type. Unless that has only
// grown, the stored values of such a column are converted in the same commit.
class NewRows {
 public:
  NewRows(SnapshotPtr base, int64_t max_rows_per_file);

  const Snapshot& base() const { return *base_; }
  RowFiles& rows() { return rows_; }

  // `catch_up` may be null. See Queueing for it and for `is_affected_by`.
  CommitPlan Plan(std::string operation, std::function<Result<bool>(Attempt&)> change,
                  std::function<Status(const Snapshot&)> catch_up,
                  decltype(Queueing::is_affected_by) is_affected_by);
  Status AppendTo(Attempt& attempt);

  // The first `count` rows, for a restart. NotFound if an erasure has taken their files.
  Result<ReaderPtr> Scan(int64_t count) const;

 private:
  bool IsWider() const;
  Status WidenColumns(Attempt& attempt);
  ColumnValues& ConversionTo(const std::shared_ptr<arrow::Field>& field);

  SnapshotPtr base_;
  NewFiles files_;
  RowFiles rows_;
  std::map<std::string, std::unique_ptr<ColumnValues>> conversions_;  // by column
};

}  // namespace pilum
