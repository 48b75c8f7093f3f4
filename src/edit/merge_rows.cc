#include "edit/merge_rows.h"

#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "base/progress.h"
#include "edit/merge_plan.h"
#include "ingest/conform.h"
#include "ingest/uuid_keys.h"
#include "table/deletions.h"

namespace pilum {
namespace {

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

// One write, on one set of columns.
class RowMerge {
 public:
  RowMerge(const SnapshotPtr& base, KeyRule rule, const MergeInsertOptions& merge,
           const WriteOptions& options)
      : base_(base),
        rule_(rule),
        merge_(merge),
        options_(options),
        added_(base, options.max_rows_per_file) {
    if (merge.delete_missing) missing_.emplace(*merge.delete_missing);
  }

  // An upsert stores each of its rows, so it writes them as they come until one lacks a value.
  Status Read(const ReaderPtr& data) {
    ARROW_RETURN_NOT_OK(CheckKeyColumns(*base_->schema(), merge_.on));
    ARROW_ASSIGN_OR_RAISE(const UpsertStream conformed,
                          ConformUpsert(CheckUuidKeys(data, base_, merge_.on), base_->schema(),
                                        options_.on_bad_vectors, {.stored = base_}));
    ProgressStage progress(options_.progress_callback, "write", /*total=*/0);
    KeyCollector keys(*base_->schema(), merge_.on);
    KeyCollector dropped_keys(*base_->schema(), merge_.on);
    std::optional<UpsertBatch> put_back;
    const auto next = [&]() -> Result<UpsertBatch> {
      if (put_back) return *std::exchange(put_back, std::nullopt);
      ARROW_ASSIGN_OR_RAISE(UpsertBatch batch, conformed());
      if (batch.rows == nullptr) return batch;
      ARROW_RETURN_NOT_OK(keys.Add(*batch.rows));
      if (batch.dropped) ARROW_RETURN_NOT_OK(dropped_keys.Add(*batch.dropped));
      progress.Advance(batch.rows->num_rows());
      return batch;
    };
    RowFiles& rows = added_.rows();
    ARROW_RETURN_NOT_OK(rows.Write(*MakeBatchStream(rows.schema(), [&]() -> Result<BatchPtr> {
      ARROW_ASSIGN_OR_RAISE(UpsertBatch batch, next());
      if (rule_ == KeyRule::kUpsert && batch.rows && batch.is_whole()) return batch.rows;
      put_back = std::move(batch);
      return nullptr;
    })));
    num_whole_ = rows.count();
    ARROW_ASSIGN_OR_RAISE(given_, GivenRows::Read(base_->store(), rows.schema(), next));
    ARROW_RETURN_NOT_OK(rows.Widen(given_->columns()));
    progress.Finish();

    ARROW_ASSIGN_OR_RAISE(dropped_keys_, dropped_keys.Finish());
    ARROW_ASSIGN_OR_RAISE(auto all_keys, keys.Finish());
    ARROW_ASSIGN_OR_RAISE(auto table, KeyTable::Make(*base_->schema(), std::move(all_keys)));
    if (rule_ == KeyRule::kUpsert) {
      ARROW_RETURN_NOT_OK(table->CheckNoNulls());
      ARROW_RETURN_NOT_OK(table->CheckDistinct());
    }
    matches_ = std::make_unique<KeyMatches>(std::move(table));
    return Status::OK();
  }

  // Reads the data of a write that must restart.
  Status ReadAgain(const RowMerge& earlier) {
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr whole, earlier.added_.Scan(earlier.num_whole_));
    const ReaderPtr rest = earlier.given_->Replay();
    const SchemaPtr schema = earlier.num_whole_ > 0        ? whole->schema()
                             : earlier.given_->count() > 0 ? rest->schema()
                                                           : earlier.dropped_keys_->schema();
    const ReaderPtr all = MakeBatchStream(schema, [&]() -> Result<BatchPtr> {
      ARROW_ASSIGN_OR_RAISE(BatchPtr batch, whole->Next());
      return batch != nullptr ? batch : rest->Next();
    });
    ARROW_RETURN_NOT_OK(Read(CheckSameVectorColumns(all, earlier.base_, base_)));
    if (earlier.dropped_keys_->num_rows() == 0) return Status::OK();
    if (!dropped_keys_->schema()->Equals(*earlier.dropped_keys_->schema())) {
      return InvalidInput("the key has another type now");
    }
    return arrow::ConcatenateTables({dropped_keys_, earlier.dropped_keys_}).Value(&dropped_keys_);
  }

  Result<Written> Commit() {
    filled_.emplace(*given_, added_.rows(), num_whole_);
    if (missing_) {
      ARROW_ASSIGN_OR_RAISE(auto dropped, KeyTable::Make(*base_->schema(), dropped_keys_));
      spared_.emplace(std::move(dropped));
    }
    CommitPlan plan = added_.Plan(rule_ == KeyRule::kUpsert ? "upsert" : "merge_insert",
                                  std::bind_front(&RowMerge::Apply, this),
                                  std::bind_front(&RowMerge::CatchUp, this),
                                  std::bind_front(&RowMerge::IsAffectedBy, this));
    plan.is_slow = [&, has_many_new_rows = plan.is_slow] {
      return has_many_new_rows() ||
             std::max(matches_->keys().size(), removed_.count()) >= kRowsOfSlowWrite;
    };
    ARROW_ASSIGN_OR_RAISE(Written written, CommitOrRestart(base_, plan));
    written.counts = counts_;
    return written;
  }

 private:
  // Decides on the rows that go, and writes those that come.
  Status CatchUp(const Snapshot& latest) {
    ARROW_RETURN_NOT_OK(matches_->FindIn(latest));
    if (!plan_ || matches_->matches() != planned_for_) {
      ARROW_ASSIGN_OR_RAISE(plan_, rule_ == KeyRule::kUpsert
                                       ? PlanUpsert(*matches_, *given_)
                                       : PlanMerge(*matches_, *given_, latest, merge_));
      planned_for_ = matches_->matches();
    }
    removed_ = plan_->removed;
    if (missing_) {
      ARROW_ASSIGN_OR_RAISE(const RowSet more, missing_->In(latest));
      ARROW_RETURN_NOT_OK(spared_->FindIn(latest));
      removed_ = removed_.Union(
          more.Subtract(MatchedRows(planned_for_)).Subtract(MatchedRows(spared_->matches())));
    }
    return filled_->Write(latest, plan_->written).Value(&outdated_);
  }

  Result<bool> Apply(Attempt& attempt) {
    ARROW_RETURN_NOT_OK(CatchUp(attempt.latest));
    const int64_t num_written = num_whole_ + std::ssize(plan_->written);
    counts_ = {.num_inserted_rows = num_written - plan_->num_updated,
               .num_updated_rows = plan_->num_updated,
               .num_deleted_rows = removed_.count() - plan_->num_updated};
    if (num_written == 0 && removed_.empty()) return false;

    std::vector<RowId> outdated = outdated_;
    for (RowId& row : outdated) row += attempt.next.next_row_id;
    if (added_.rows().count() > 0) ARROW_RETURN_NOT_OK(added_.AppendTo(attempt));
    ARROW_RETURN_NOT_OK(
        AddDeletions(attempt, removed_.Union(RowSet::FromUnsorted(std::move(outdated)))));
    return true;
  }

  Result<bool> IsAffectedBy(const Snapshot& added, const RowSet& deleted) {
    ARROW_ASSIGN_OR_RAISE(const bool by_key, matches_->IsAffectedBy(added, deleted));
    return by_key || !missing_ ? by_key : missing_->IsAffectedBy(added, deleted);
  }

  SnapshotPtr base_;
  KeyRule rule_;
  const MergeInsertOptions& merge_;
  const WriteOptions& options_;

  NewRows added_;
  int64_t num_whole_ = 0;                       // the first rows, which are written already
  std::unique_ptr<GivenRows> given_;            // the rest
  std::shared_ptr<arrow::Table> dropped_keys_;  // of the rows that were left out for a bad vector

  std::unique_ptr<KeyMatches> matches_;
  std::optional<FilterMatches> missing_;
  std::optional<KeyMatches> spared_;  // the stored rows that have dropped keys
  std::optional<MergePlan> plan_;
  std::vector<KeyMatch> planned_for_;
  std::optional<FilledRows> filled_;
  std::vector<int64_t> outdated_;  // positions of the rows that only earlier tries needed
  RowSet removed_;
  WriteCounts counts_;
};

}  // namespace

Result<Written> MergeRows(const SnapshotPtr& base, const ReaderPtr& data, KeyRule rule,
                          const MergeInsertOptions& merge, const WriteOptions& options) {
  if (merge.when_matched == WhenMatched::kKeep && !merge.insert_new && !merge.delete_missing) {
    return InvalidInput("this merge_insert would do nothing: say what happens to rows that match, ",
                        "to new rows or to missing ones");
  }
  if (!merge.condition.empty() && merge.when_matched != WhenMatched::kUpdate) {
    return InvalidInput("a condition applies only when matching rows are updated");
  }
  if (merge.delete_missing) ARROW_RETURN_NOT_OK(CheckDeleteFilter(*merge.delete_missing));
  std::unique_ptr<RowMerge> write;
  return Restarting(base, [&](const SnapshotPtr& table) -> Result<Written> {
    auto fresh = std::make_unique<RowMerge>(table, rule, merge, options);
    ARROW_RETURN_NOT_OK(write ? fresh->ReadAgain(*write) : fresh->Read(data));
    write = std::move(fresh);
    return write->Commit();
  });
}

}  // namespace pilum
