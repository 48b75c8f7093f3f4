// The methods of Dataset that read rows.
#include <algorithm>
#include <vector>

#include "api/handle.h"
#include "pilum/dataset.h"
#include "scalar/select.h"
#include "table/computed_columns.h"
#include "table/ordered_rows.h"

namespace pilum {
namespace {

Status CheckLimits(const ScanOptions& options) {
  if (options.offset < 0) return InvalidInput("offset must not be negative: ", options.offset);
  if (options.limit.value_or(0) < 0) {
    return InvalidInput("limit must not be negative: ", *options.limit);
  }
  return Status::OK();
}

RowSet ApplyLimits(const RowSet& rows, const ScanOptions& options) {
  const int64_t count = std::min(rows.count() - options.offset, options.limit.value_or(INT64_MAX));
  if (count <= 0) return {};
  return rows.Intersect(
      RowSet::Range(rows.Select(options.offset), rows.Select(options.offset + count - 1) + 1));
}

}  // namespace

Result<int64_t> Dataset::CountRows(const Filter& filter) const {
  ARROW_ASSIGN_OR_RAISE(const RowSet rows, SelectRows(*handle_->snapshot(), filter));
  return rows.count();
}

Result<std::shared_ptr<arrow::RecordBatchReader>> Dataset::Scan(const ScanOptions& options) const {
  ARROW_RETURN_NOT_OK(CheckLimits(options));
  const SnapshotPtr snapshot = handle_->snapshot();
  ARROW_ASSIGN_OR_RAISE(const RowSet matches, SelectRows(*snapshot, options.filter));
  if (!options.order_by.empty()) return ScanOrdered(snapshot, matches, options);
  return ScanColumns(*snapshot, ApplyLimits(matches, options), options.projection);
}

Result<std::shared_ptr<arrow::Table>> Dataset::TakeRows(std::span<const int64_t> row_ids,
                                                        const Projection& projection) const {
  return TakeColumns(*handle_->snapshot(), row_ids, projection);
}

Result<std::shared_ptr<arrow::Table>> Dataset::Take(std::span<const int64_t> positions,
                                                    const Projection& projection) const {
  const SnapshotPtr snapshot = handle_->snapshot();
  ARROW_ASSIGN_OR_RAISE(const RowSet live, snapshot->LiveRows());
  std::vector<RowId> ids;
  ids.reserve(positions.size());
  for (const int64_t position : positions) {
    if (position < 0 || position >= live.count()) {
      return InvalidInput("position ", position, " is out of range: version ", snapshot->version(),
                          " has ", live.count(), " rows");
    }
    ids.push_back(live.Select(position));
  }
  return TakeColumns(*snapshot, ids, projection);
}

}  // namespace pilum
