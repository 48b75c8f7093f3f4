// The methods of Dataset that read rows.
#include <algorithm>

#include "api/handle.h"
#include "pilum/dataset.h"
#include "table/scan.h"
#include "table/select.h"
#include "table/take.h"

namespace pilum {
namespace {

Result<RowSet> ApplyLimits(const RowSet& rows, const ScanOptions& options) {
  if (options.offset < 0) return InvalidInput("offset must not be negative: ", options.offset);
  if (options.limit.value_or(0) < 0) {
    return InvalidInput("limit must not be negative: ", *options.limit);
  }
  const int64_t count = std::min(rows.count() - options.offset, options.limit.value_or(INT64_MAX));
  if (count <= 0) return RowSet();
  return rows.Intersect(
      RowSet::Range(rows.Select(options.offset), rows.Select(options.offset + count - 1) + 1));
}

}  // namespace

Result<int64_t> Dataset::CountRows(const Filter& filter) const {
  ARROW_ASSIGN_OR_RAISE(const RowSet rows, SelectRows(*handle_->snapshot(), filter));
  return rows.count();
}

Result<std::shared_ptr<arrow::RecordBatchReader>> Dataset::Scan(const ScanOptions& options) const {
  const SnapshotPtr snapshot = handle_->snapshot();
  ARROW_ASSIGN_OR_RAISE(const RowSet matches, SelectRows(*snapshot, options.filter));
  ARROW_ASSIGN_OR_RAISE(const RowSet rows, ApplyLimits(matches, options));
  return ScanRows(*snapshot, rows, options.projection);
}

Result<std::shared_ptr<arrow::Table>> Dataset::TakeRows(std::span<const int64_t> row_ids,
                                                        const Projection& projection) const {
  return pilum::TakeRows(*handle_->snapshot(), row_ids, projection);
}

}  // namespace pilum
