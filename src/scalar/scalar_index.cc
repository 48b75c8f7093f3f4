#include "scalar/scalar_index.h"

#include <arrow/type.h>

#include <algorithm>
#include <chrono>
#include <numeric>

#include "base/interrupt.h"
#include "scalar/build.h"
#include "scalar/reader.h"
#include "table/index_commit.h"

namespace pilum {
namespace {

constexpr size_t kMaxScalarSegments = 8;
// A segment is merged once the rows after it are this share of it, or its deleted rows are.
constexpr double kScalarMergeShare = 0.25;

int64_t LiveRowsIn(const ScalarSegment& segment, const RowSet& live) {
  return live.Rank(segment.coverage().end) - live.Rank(segment.coverage().begin);
}

// How many of the oldest segments stay as they are.
size_t ScalarSegmentsToKeep(const ScalarIndex& index, const RowSet& live,
                            std::optional<int64_t> num_to_merge) {
  const size_t count = index.segments().size();
  if (num_to_merge) return count - std::min<size_t>(count, *num_to_merge);
  const bool has_new = !index.unindexed_rows().empty();
  size_t keep = count + (has_new ? 1 : 0) > kMaxScalarSegments ? kMaxScalarSegments - 1 : count;
  for (size_t i = 0; i < keep; ++i) {
    const ScalarSegment& segment = *index.segments()[i];
    const int64_t rows = segment.coverage().num_rows;
    const int64_t deleted = rows - LiveRowsIn(segment, live);
    const int64_t later = live.count() - live.Rank(segment.coverage().end);
    const int64_t change = std::max(deleted, later);
    if (change > 0 &&
        static_cast<double>(change) >= kScalarMergeShare * static_cast<double>(rows)) {
      keep = i;
    }
  }
  return keep;
}

OptimizeReport PlanScalarReport(const ScalarBuild& build, const RowSet& live) {
  const int64_t added = live.count() - live.Rank(build.first_new_row);
  int64_t kept = 0;
  int64_t deleted = 0;
  for (const auto& segment : build.merged) {
    kept += LiveRowsIn(*segment, live);
    deleted += segment->coverage().num_rows - LiveRowsIn(*segment, live);
  }
  if (added == 0 && deleted == 0 && build.merged.size() <= 1) {
    return {.action = "none", .reason = "no new rows"};
  }
  if (build.merged.empty()) {
    return {.action = "append", .reason = Concat(added, " new rows"), .rows_rewritten = added};
  }
  return {
      .action = "merge",
      .reason = Concat(added, " new rows and ", deleted, " deleted rows; merging ",
                       build.merged.size(), build.merged.size() == 1 ? " segment" : " segments"),
      .rows_rewritten = added + kept};
}

// Builds a segment, adds its files to `record` and commits that if `check` allows.
Result<SnapshotPtr> CommitScalarSegment(const SnapshotPtr& snapshot, const ScalarBuild& build,
                                        std::string_view operation, IndexRecord& record,
                                        const std::function<Status(const IndexRecord*)>& check) {
  NewFiles new_files(snapshot->store());
  ARROW_ASSIGN_OR_RAISE(const ScalarSegmentFiles files,
                        BuildScalarSegment(*snapshot, build, new_files));
  record.files.insert(record.files.end(), {files.directory, files.blocks});
  Result<SnapshotPtr> committed = CommitIndex(
      snapshot, record.name, operation,
      [&](const Snapshot&, const IndexRecord* current) -> Result<std::optional<IndexRecord>> {
        ARROW_RETURN_NOT_OK(check(current));
        return std::optional(record);
      });
  new_files.Settle(committed.status());
  return committed;
}

int64_t TotalFileSize(std::span<const FileRef> files) {
  int64_t bytes = 0;
  for (const FileRef& file : files) bytes += file.size;
  return bytes;
}

}  // namespace

Result<SnapshotPtr> CreateScalarIndex(const SnapshotPtr& snapshot, const std::string& column,
                                      const std::optional<std::string>& name, bool replace) {
  ScalarBuild build;
  ARROW_ASSIGN_OR_RAISE(build.column, snapshot->FindColumn(column));
  const arrow::DataType& type = *snapshot->schema()->field(build.column)->type();
  if (!KeyTypeOf(type)) {
    return InvalidInput("column '", column, "' has type ", type.ToString(),
                        "; a scalar index takes numbers, booleans, dates, times, strings or bytes");
  }
  IndexRecord record{.kind = IndexKind::kScalar, .index_type = kScalarIndexType};
  ARROW_ASSIGN_OR_RAISE(record.name, IndexNameFor(*snapshot, column, name));
  ARROW_ASSIGN_OR_RAISE(record.field_id, snapshot->FieldId(column));
  if (record.name.empty()) return InvalidInput("the name of an index cannot be empty");
  if (!replace && snapshot->FindIndex(record.name) != nullptr) {
    return InvalidInput("an index named '", record.name,
                        "' already exists; set replace to rebuild it");
  }
  return CommitScalarSegment(
      snapshot, build, "create_index", record, [&](const IndexRecord* current) {
        if (replace || current == nullptr) return Status::OK();
        return CommitConflict("another writer has created an index named '", record.name, "'");
      });
}

Result<OptimizedScalarIndex> OptimizeScalarIndex(const SnapshotPtr& snapshot,
                                                 const std::string& name,
                                                 const OptimizeOptions& options,
                                                 const Resources& resources) {
  const auto start = std::chrono::steady_clock::now();
  const IndexRecord* old = snapshot->FindIndex(name);
  if (old == nullptr || old->kind != IndexKind::kScalar) {
    return NotFound("there is no scalar index named '", name, "'");
  }
  if (options.num_indices_to_merge.value_or(0) < 0) {
    return InvalidInput("num_indices_to_merge cannot be negative");
  }
  ARROW_ASSIGN_OR_RAISE(const auto index, ScalarIndex::Open(*snapshot, *old));
  ARROW_ASSIGN_OR_RAISE(const RowSet live, snapshot->LiveRows());
  const size_t keep = ScalarSegmentsToKeep(*index, live, options.num_indices_to_merge);
  ScalarBuild build{
      .column = index->column(),
      .merged = {index->segments().begin() + static_cast<ptrdiff_t>(keep), index->segments().end()},
      .first_new_row = index->end_row_id(),
      .scratch_dir = resources.scratch_dir};
  if (resources.memory_limit) {  // a growing vector holds up to three times its contents
    build.sort_bytes = std::min<size_t>(build.sort_bytes, *resources.memory_limit / 3);
  }

  OptimizedScalarIndex result = {snapshot, PlanScalarReport(build, live)};
  result.report.index_name = name;
  if (result.report.action != "none" && !options.dry_run) {
    IndexRecord record = *old;
    record.files.resize(2 * keep);
    const auto unchanged = [&](const IndexRecord* current) {
      if (current != nullptr && *current == *old) return Status::OK();
      return CommitConflict("another writer has changed or dropped the index '", name, "'");
    };
    ARROW_ASSIGN_OR_RAISE(
        result.snapshot, CommitScalarSegment(snapshot, build, "optimize_index", record, unchanged));
    result.report.bytes_written = TotalFileSize(std::span(record.files).last(2));
  }
  result.report.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

Result<IndexStats> ScalarIndexStats(const Snapshot& snapshot, const IndexRecord& record) {
  ARROW_ASSIGN_OR_RAISE(const auto index, ScalarIndex::Open(snapshot, record));
  ARROW_ASSIGN_OR_RAISE(const RowSet live, snapshot.LiveRows());
  IndexStats stats{.name = record.name,
                   .column = snapshot.ColumnName(record.field_id),
                   .index_type = record.index_type,
                   .num_indexed_rows = live.count() - index->unindexed_rows().count(),
                   .num_unindexed_rows = index->unindexed_rows().count(),
                   .size_bytes = TotalFileSize(record.files)};
  for (const auto& segment : index->segments()) {
    stats.segments.push_back({.num_rows = LiveRowsIn(*segment, live)});
  }
  return stats;
}

Status PrewarmScalarIndex(const Snapshot& snapshot, const IndexRecord& record) {
  constexpr size_t kBlocksPerRead = 1024;
  ARROW_ASSIGN_OR_RAISE(const auto index, ScalarIndex::Open(snapshot, record));
  for (const auto& segment : index->segments()) {
    for (size_t first = 0; first < segment->num_blocks(); first += kBlocksPerRead) {
      ARROW_RETURN_NOT_OK(CheckInterrupt());
      std::vector<size_t> numbers(std::min(kBlocksPerRead, segment->num_blocks() - first));
      std::iota(numbers.begin(), numbers.end(), first);
      Pins pins;
      ARROW_RETURN_NOT_OK(segment->ReadBlocks(numbers, pins));
    }
  }
  return Status::OK();
}

}  // namespace pilum
