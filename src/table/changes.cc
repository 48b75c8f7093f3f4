#include "table/changes.h"

#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/iterator.h>

#include <numeric>

#include "base/progress.h"
#include "table/commit.h"
#include "table/deletions.h"
#include "table/fragment_lists.h"
#include "table/fragment_writer.h"
#include "table/key_lookup.h"
#include "table/select.h"

namespace pilum {
namespace {

struct NewRows {
  std::vector<FragmentRecord> fragments;
  int64_t count = 0;
};

Result<NewRows> WriteRows(const Snapshot& table, arrow::RecordBatchReader& data,
                          const WriteOptions& options, NewFiles& files) {
  ProgressStage progress(options.progress_callback, "write", /*total=*/0);
  NewRows rows;
  const auto count = [&](const arrow::RecordBatch& batch) {
    rows.count += batch.num_rows();
    progress.Advance(batch.num_rows());
  };
  ARROW_ASSIGN_OR_RAISE(
      rows.fragments,
      WriteFragments(table, data,
                     {.max_rows_per_file = options.max_rows_per_file, .on_batch = count}, files));
  progress.Finish();
  return rows;
}

SnapshotPtr EmptyTable(const std::shared_ptr<Store>& store, std::shared_ptr<arrow::Schema> schema) {
  Manifest manifest;
  manifest.next_field_id = schema->num_fields();
  manifest.field_ids.resize(schema->num_fields());
  std::iota(manifest.field_ids.begin(), manifest.field_ids.end(), 0);
  manifest.schema = std::move(schema);
  return std::make_shared<Snapshot>(store, std::move(manifest), nullptr);
}

// Leaves `next` with the columns of `table`, no rows and no indexes.
void ClearTable(Manifest& next, const Manifest& table) {
  next.epoch = next.commit_id;
  next.schema = table.schema;
  next.field_ids = table.field_ids;
  next.next_field_id = table.next_field_id;
  next.fragment_lists.clear();
  next.recent_fragments.clear();
  next.deletion_files.clear();
  next.recent_deletions = RowSet::Range(0, next.next_row_id).Serialize();
  next.indexes.clear();
}

Result<Written> CommitTable(const SnapshotPtr& table, const Snapshot& replaced,
                            arrow::RecordBatchReader& data, const WriteOptions& options) {
  NewFiles files(table->store());
  ARROW_ASSIGN_OR_RAISE(const NewRows rows, WriteRows(*table, data, options, files));
  const auto change = [&](Attempt& attempt) -> Result<bool> {
    const Manifest& latest = attempt.latest.manifest();
    if (latest.version > 0 && options.mode == WriteMode::kOverwrite) {
      ARROW_RETURN_NOT_OK(CheckSameRows(replaced, attempt.latest));
    }
    if (latest.version == 0 || options.mode == WriteMode::kOverwrite) {
      ClearTable(attempt.next, table->manifest());
      attempt.next.operation = latest.version == 0 ? "create" : "overwrite";
    } else if (options.mode == WriteMode::kCreate) {
      return DatasetExists(*table->store());
    } else if (!latest.schema->Equals(*table->schema()) ||
               latest.field_ids != table->manifest().field_ids) {
      return CommitConflict("another writer created '", table->store()->uri(),
                            "' with other columns meanwhile: append again");
    }
    ARROW_RETURN_NOT_OK(AppendFragments(attempt, rows.fragments));
    return true;
  };
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr made, Commit(table, {"append", change, &files}));
  return Written{std::move(made), {.num_inserted_rows = rows.count}};
}

// `snapshot` as if the rows below `first` were deleted.
Result<SnapshotPtr> RowsSince(const Snapshot& snapshot, RowId first) {
  Manifest manifest = snapshot.manifest();
  ARROW_ASSIGN_OR_RAISE(const RowSet recent, RowSet::Parse(manifest.recent_deletions));
  manifest.recent_deletions = recent.Union(RowSet::Range(0, first)).Serialize();
  return std::make_shared<Snapshot>(snapshot.store(), std::move(manifest), &snapshot);
}

// The rows that match a filter in each later version of one epoch. Rows never change, so a retry
// looks only at the new ones, and quick writers cannot starve a slow filter.
class FilterMatches {
 public:
  explicit FilterMatches(const Filter& filter) : filter_(filter) {}

  Result<RowSet> In(const Snapshot& latest) {
    SnapshotPtr unseen = latest.shared_from_this();
    if (seen_ > 0) {
      ARROW_ASSIGN_OR_RAISE(unseen, RowsSince(latest, seen_));
    }
    ARROW_ASSIGN_OR_RAISE(const RowSet added, SelectRows(*unseen, filter_));
    ARROW_ASSIGN_OR_RAISE(const RowSet live, latest.LiveRows());
    matches_ = matches_.Intersect(live).Union(added);
    seen_ = latest.next_row_id();
    return matches_;
  }

 private:
  const Filter& filter_;
  RowSet matches_;
  RowId seen_ = 0;
};

// The same for the keys of an upsert. It starts again if another writer touched one of them.
class KeyHolders {
 public:
  KeyHolders(const std::vector<std::string>& on, const arrow::Table& keys) : on_(on), keys_(keys) {}

  const KeyMatches& matches() const { return matches_; }

  Status FindIn(const Snapshot& latest) {
    ARROW_ASSIGN_OR_RAISE(const bool unchanged, Unchanged(latest));
    if (!unchanged) {
      ARROW_ASSIGN_OR_RAISE(matches_, FindKeys(latest, on_, keys_));
    }
    seen_ = latest.next_row_id();
    return Status::OK();
  }

 private:
  Result<bool> Unchanged(const Snapshot& latest) const {
    if (seen_ == 0) return false;
    ARROW_ASSIGN_OR_RAISE(const RowSet live, latest.LiveRows());
    if (!matches_.rows.Subtract(live).empty()) return false;
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr unseen, RowsSince(latest, seen_));
    ARROW_ASSIGN_OR_RAISE(const KeyMatches added, FindKeys(*unseen, on_, keys_));
    return added.rows.empty();
  }

  const std::vector<std::string>& on_;
  const arrow::Table& keys_;
  KeyMatches matches_;
  RowId seen_ = 0;
};

// Collects the key columns of batches.
class KeyCollector {
 public:
  KeyCollector(const arrow::Schema& table, const std::vector<std::string>& on) {
    arrow::FieldVector fields;
    for (const std::string& name : on) fields.push_back(table.GetFieldByName(name));
    schema_ = arrow::schema(std::move(fields));
  }

  Status Add(const arrow::RecordBatch& batch) {
    arrow::ArrayVector columns;
    for (const auto& field : schema_->fields()) {
      const std::shared_ptr<arrow::Array> column = batch.GetColumnByName(field->name());
      if (column == nullptr) {
        return InvalidInput("the data has no key column '", field->name(), "'");
      }
      // A copy, since a column of the caller's may keep its whole batch in memory.
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), arrow::Concatenate({column}));
    }
    batches_.push_back(arrow::RecordBatch::Make(schema_, batch.num_rows(), std::move(columns)));
    return Status::OK();
  }

  Result<std::shared_ptr<arrow::Table>> Finish() const {
    return arrow::Table::FromRecordBatches(schema_, batches_);
  }

 private:
  std::shared_ptr<arrow::Schema> schema_;
  arrow::RecordBatchVector batches_;
};

struct UpsertInput {
  NewRows whole;                               // the rows before the first that lacks a value
  std::shared_ptr<arrow::Table> keys;          // of all rows
  std::shared_ptr<arrow::Table> dropped_keys;  // of those that were left out for a bad vector
};

// Whole rows are written as they come. Once a row lacks a value, it and all after it go to `rest`.
Result<UpsertInput> ReadUpsertInput(const Snapshot& table, const UpsertStream& data,
                                    const std::vector<std::string>& on, const WriteOptions& options,
                                    NewFiles& files, PartialRows& rest) {
  ARROW_RETURN_NOT_OK(CheckKeyColumns(*table.schema(), on));
  ProgressStage progress(options.progress_callback, "write", /*total=*/0);
  KeyCollector keys(*table.schema(), on);
  KeyCollector dropped_keys(*table.schema(), on);
  UpsertInput input;
  const auto next_whole = [&]() -> Result<std::shared_ptr<arrow::RecordBatch>> {
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const UpsertBatch batch, data());
      if (batch.rows == nullptr) return nullptr;
      ARROW_RETURN_NOT_OK(keys.Add(*batch.rows));
      if (batch.dropped) ARROW_RETURN_NOT_OK(dropped_keys.Add(*batch.dropped));
      progress.Advance(batch.rows->num_rows());
      if (rest.count() == 0 && batch.is_whole()) {
        input.whole.count += batch.rows->num_rows();
        return batch.rows;
      }
      ARROW_RETURN_NOT_OK(rest.Add(batch));
    }
  };
  ARROW_ASSIGN_OR_RAISE(const auto whole,
                        arrow::RecordBatchReader::MakeFromIterator(
                            arrow::MakeFunctionIterator(next_whole), table.schema()));
  ARROW_ASSIGN_OR_RAISE(
      input.whole.fragments,
      WriteFragments(table, *whole, {.max_rows_per_file = options.max_rows_per_file}, files));
  progress.Finish();
  ARROW_ASSIGN_OR_RAISE(input.keys, keys.Finish());
  ARROW_ASSIGN_OR_RAISE(input.dropped_keys, dropped_keys.Finish());
  return input;
}

// An empty filter is far more often a slip than a wish to delete everything.
Status CheckDeleteFilter(const Filter& filter) {
  if (!filter.empty()) return Status::OK();
  return InvalidInput("the filter of a delete is empty; to delete every row, give 'true'");
}

}  // namespace

Status DatasetExists(const Store& store) {
  return InvalidInput("a dataset already exists at '", store.uri(),
                      "': use mode 'append' or 'overwrite'");
}

Result<Written> WriteTable(const std::shared_ptr<Store>& store, arrow::RecordBatchReader& data,
                           const WriteOptions& options, const SnapshotPtr& replaced) {
  const SnapshotPtr empty = EmptyTable(store, data.schema());
  Result<Written> written = CommitTable(empty, replaced ? *replaced : *empty, data, options);
  if (!written.ok()) store->RemoveNewFolders();
  return written;
}

Result<Written> AppendRows(const SnapshotPtr& base, arrow::RecordBatchReader& data,
                           const WriteOptions& options) {
  NewFiles files(base->store());
  ARROW_ASSIGN_OR_RAISE(const NewRows rows, WriteRows(*base, data, options, files));
  const auto change = [&](Attempt& attempt) -> Result<bool> {
    ARROW_RETURN_NOT_OK(CheckSameEpoch(*base, attempt.latest));
    ARROW_RETURN_NOT_OK(AppendFragments(attempt, rows.fragments));
    return rows.count > 0;
  };
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr made, Commit(base, {"append", change, &files}));
  return Written{std::move(made), {.num_inserted_rows = rows.count}};
}

Result<Written> DeleteRows(const SnapshotPtr& base, const Filter& filter) {
  ARROW_RETURN_NOT_OK(CheckDeleteFilter(filter));
  FilterMatches matches(filter);
  Written written;
  const auto change = [&](Attempt& attempt) -> Result<bool> {
    ARROW_RETURN_NOT_OK(CheckSameEpoch(*base, attempt.latest));
    ARROW_ASSIGN_OR_RAISE(const RowSet rows, matches.In(attempt.latest));
    ARROW_RETURN_NOT_OK(AddDeletions(attempt, rows));
    written.counts.num_deleted_rows = rows.count();
    return !rows.empty();
  };
  ARROW_ASSIGN_OR_RAISE(written.snapshot, Commit(base, {"delete", change}));
  return written;
}

Result<Written> UpsertRows(const SnapshotPtr& base, const UpsertStream& data,
                           const std::vector<std::string>& on,
                           const std::optional<Filter>& delete_missing,
                           const WriteOptions& options) {
  std::optional<FilterMatches> missing;
  if (delete_missing) {
    ARROW_RETURN_NOT_OK(CheckDeleteFilter(*delete_missing));
    missing.emplace(*delete_missing);
  }
  NewFiles files(base->store());
  PartialRows rest(*base, options.max_rows_per_file, files);
  ARROW_ASSIGN_OR_RAISE(const UpsertInput input,
                        ReadUpsertInput(*base, data, on, options, files, rest));
  const int64_t count = input.keys->num_rows();
  KeyHolders holders(on, *input.keys);
  Written written;
  const auto change = [&](Attempt& attempt) -> Result<bool> {
    ARROW_RETURN_NOT_OK(CheckSameEpoch(*base, attempt.latest));
    ARROW_RETURN_NOT_OK(holders.FindIn(attempt.latest));
    const KeyMatches& matches = holders.matches();
    RowSet removed = matches.rows;
    if (missing) {
      ARROW_ASSIGN_OR_RAISE(const RowSet more, missing->In(attempt.latest));
      ARROW_ASSIGN_OR_RAISE(const RowSet spared,
                            FindRowsWithAnyKey(attempt.latest, on, *input.dropped_keys));
      removed = removed.Union(more.Subtract(spared));
    }
    ARROW_RETURN_NOT_OK(rest.FillFrom(attempt.latest, matches.newest, input.whole.count));
    std::vector<FragmentRecord> fragments = input.whole.fragments;
    fragments.insert(fragments.end(), rest.fragments().begin(), rest.fragments().end());
    const RowSet outdated = rest.OutdatedRows(attempt.next.next_row_id + input.whole.count);
    ARROW_RETURN_NOT_OK(AppendFragments(attempt, std::move(fragments)));
    ARROW_RETURN_NOT_OK(AddDeletions(attempt, removed.Union(outdated)));
    written.counts = {.num_inserted_rows = count - matches.num_keys_found,
                      .num_updated_rows = matches.num_keys_found,
                      .num_deleted_rows = removed.count() - matches.num_keys_found};
    return count > 0 || !removed.empty();
  };
  ARROW_ASSIGN_OR_RAISE(written.snapshot, Commit(base, {"upsert", change, &files}));
  return written;
}

}  // namespace pilum
