// The methods of Dataset that change rows.
#include "pilum/dataset.h"

#include "api/handle.h"
#include "edit/changes.h"
#include "edit/merge_rows.h"
#include "edit/update.h"
#include "ingest/conform.h"
#include "table/index_commit.h"
#include "table/noted_reads.h"
#include "table/restore.h"
#include "table/versions.h"

namespace pilum {
Result<Dataset> Dataset::Write(std::shared_ptr<arrow::RecordBatchReader> data,
                               const std::string& uri, const WriteOptions& options,
                               const std::shared_ptr<arrow::Schema>& schema) {
  ARROW_ASSIGN_OR_RAISE(const auto store, OpenStore(uri, options.storage_options));
  ARROW_ASSIGN_OR_RAISE(const int64_t version, FindLatestVersion(*store, 0));
  if (version > 0 && options.mode == WriteMode::kCreate) return DatasetExists(*store);
  SnapshotPtr latest;
  if (version > 0) {
    ARROW_ASSIGN_OR_RAISE(latest, OpenLatest(store, nullptr));
  }
  if (latest && options.mode == WriteMode::kOverwrite) {
    data = CheckReads(std::move(data), latest);
  }
  const bool append = latest && options.mode == WriteMode::kAppend;
  if (!append) {
    ARROW_ASSIGN_OR_RAISE(
        data, Conform(data, schema, options.on_bad_vectors, {.declared = schema != nullptr}));
  }
  ARROW_ASSIGN_OR_RAISE(Written written, append ? AppendRows(latest, data, options)
                                                : WriteTable(store, data, options, latest));
  return Dataset(std::make_shared<Handle>(std::move(written.snapshot)));
}

Result<WriteCounts> Dataset::Insert(const std::shared_ptr<arrow::RecordBatchReader>& data,
                                    const WriteOptions& options) {
  const SnapshotPtr seen = handle_->snapshot();
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, handle_->LatestToWrite());
  return handle_->AdvanceTo(AppendRows(base, CheckSameVectorColumns(data, seen, base), options));
}

Result<WriteCounts> Dataset::Delete(const Filter& filter) {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, handle_->LatestToWrite());
  return handle_->AdvanceTo(DeleteRows(base, filter));
}

Result<WriteCounts> Dataset::Upsert(const std::shared_ptr<arrow::RecordBatchReader>& data,
                                    const std::vector<std::string>& on,
                                    const std::optional<Filter>& delete_missing,
                                    const WriteOptions& options) {
  const SnapshotPtr seen = handle_->snapshot();
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, handle_->LatestToWrite());
  const MergeInsertOptions merge = {.on = on,
                                    .when_matched = WhenMatched::kUpdate,
                                    .insert_new = true,
                                    .delete_missing = delete_missing};
  return handle_->AdvanceTo(
      MergeRows(base, CheckSameVectorColumns(data, seen, base), KeyRule::kUpsert, merge, options));
}

Result<WriteCounts> Dataset::MergeInsert(const std::shared_ptr<arrow::RecordBatchReader>& data,
                                         const MergeInsertOptions& merge,
                                         const WriteOptions& options) {
  const SnapshotPtr seen = handle_->snapshot();
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, handle_->LatestToWrite());
  return handle_->AdvanceTo(
      MergeRows(base, CheckSameVectorColumns(data, seen, base), KeyRule::kMerge, merge, options));
}

Result<WriteCounts> Dataset::Update(const Assignments& assignments, const Filter& where) {
  const SnapshotPtr seen = handle_->snapshot();
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, handle_->LatestToWrite());
  for (const auto& [name, sql] : assignments) {
    ARROW_RETURN_NOT_OK(CheckSameVectorColumn(*seen, *base, name));
  }
  return handle_->AdvanceTo(UpdateRows(base, assignments, where));
}

Status Dataset::Restore() {
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr restored, RestoreVersion(handle_->snapshot()));
  handle_->Advance(std::move(restored));
  return Status::OK();
}

Status Dataset::DropIndex(const std::string& name) {
  const auto drop = [&](const Snapshot& latest,
                        const IndexRecord* current) -> Result<std::optional<IndexRecord>> {
    if (current != nullptr) return std::nullopt;
    return NotFound("version ", latest.version(), " has no index '", name, "'");
  };
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr made,
                        CommitIndex(handle_->snapshot(), name, "drop_index", drop));
  handle_->Advance(std::move(made));
  return Status::OK();
}

}  // namespace pilum
