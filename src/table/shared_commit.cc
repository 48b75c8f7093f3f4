#include "table/shared_commit.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "table/columns.h"
#include "table/fragment_lists.h"
#include "table/fragment_writer.h"
#include "table/versions.h"

namespace pilum {
namespace {

// Later writes would have to search the rows of a larger one, while everybody waits.
constexpr int64_t kMostSharedRows = 4096;

// Whether files that were written for `base` can be committed on `latest`.
bool TakesFilesOf(const Manifest& latest, const Manifest& base) {
  return latest.epoch == base.epoch && latest.erasures == base.erasures &&
         HaveSameColumns(base, latest);
}

class SharedCommit {
 public:
  explicit SharedCommit(const std::list<QueuedWrite*>& writes)
      : writes_(writes), known_(writes.front()->seen), row_files_(known_->store()) {}

  void Run() {
    WriteRows();
    const Result<SnapshotPtr> latest = OpenLatest(known_->store(), known_);
    if (!latest.ok()) {
      for (QueuedWrite* write : writes_) write->outcome = latest.status();
      return;
    }
    latest_ = *latest;
    Attempt attempt = StartAttempt(*latest_, "");
    for (QueuedWrite* write : writes_) {
      if (write->plan != nullptr && MayGoAhead(*write)) AddPlan(*write, attempt);
    }
    AddRows(attempt);
    if (members_.empty()) return;
    if (members_.size() > 1) DiscardReplacedFiles(attempt);
    // This stands if there is no memory to tell them more.
    const Status unknown = CommitUnknown("memory ran out during a commit");
    for (QueuedWrite* member : members_) member->outcome = unknown;
    const Result<SnapshotPtr> made = FinishAttempt(attempt, files_);
    for (QueuedWrite* member : members_) member->outcome = made;
  }

 private:
  // A writer that has not seen another's request for a turn must go back and wait for it.
  bool MayGoAhead(const QueuedWrite& write) const {
    const Manifest& latest = latest_->manifest();
    return latest.turn_us == 0 ||
           (write.plan != nullptr && write.seen->manifest().commit_id == latest.commit_id);
  }

  // Before the latest version is looked up, since other processes can win until the commit. If this
  // fails, each writer makes its own file, and meets its own error.
  void WriteRows() {
    arrow::RecordBatchVector batches;
    for (QueuedWrite* write : writes_) {
      if (write->plan != nullptr) continue;
      if (!appends_.empty() && !TakesFilesOf(write->seen->manifest(), RowsBase().manifest()))
        continue;
      appends_.push_back(write);
      batches.insert(batches.end(), write->rows.begin(), write->rows.end());
    }
    if (appends_.empty()) return;
    const auto reader = arrow::RecordBatchReader::Make(std::move(batches), RowsBase().schema());
    if (!reader.ok()) return;
    fragments_ =
        WriteFragments(RowsBase(), **reader, {WriteOptions().max_rows_per_file}, row_files_)
            .ValueOr(std::vector<FragmentRecord>());
  }

  const Snapshot& RowsBase() const { return *appends_[0]->seen; }

  // They come last, where they can affect no other write.
  void AddRows(Attempt& attempt) {
    if (fragments_.empty() || !MayGoAhead(*appends_[0]) ||
        !TakesFilesOf(latest_->manifest(), RowsBase().manifest())) {
      return;
    }
    if (is_closed_) {
      for (QueuedWrite* write : appends_) write->is_deferred = true;
      return;
    }
    const auto append = [&](Attempt& own) -> Result<bool> {
      ARROW_RETURN_NOT_OK(AppendFragments(own, fragments_));
      return true;
    };
    const CommitPlan plan = {"append", append, &row_files_};
    Attempt own = Continue(attempt, plan);
    if (!ApplyPlan(plan, own).ok()) return;
    Accept(own, plan, attempt);
    members_.insert(members_.end(), appends_.begin(), appends_.end());
  }

  void AddPlan(QueuedWrite& write, Attempt& attempt) {
    const CommitPlan& plan = *write.plan;
    const bool has_company = !members_.empty() || writes_.front()->plan == nullptr;
    write.is_deferred = is_closed_ || (has_company && !write.ChangesRows());
    if (write.is_deferred) return;
    Attempt own = Continue(attempt, plan);
    const Result<bool> changed = ApplyPlan(plan, own);
    if (!changed.ValueOr(false)) {  // such a write counts as having come before the others
      if (WasOvertaken(*latest_, changed.status())) return;
      write.outcome = changed.ok() ? Result<SnapshotPtr>(latest_) : changed.status();
      return;
    }
    const bool stands_alone = !write.ChangesRows() || !HaveSameColumns(attempt.next, own.next) ||
                              own.next.next_row_id > latest_->next_row_id() + kMostSharedRows;
    write.is_deferred =
        (has_company && stands_alone) || (!members_.empty() && IsAffected(plan, attempt.rows));
    if (write.is_deferred) return;
    Accept(own, plan, attempt);
    members_.push_back(&write);
    is_closed_ = stands_alone;
  }

  Attempt Continue(const Attempt& attempt, const CommitPlan& plan) const {
    Manifest next = attempt.next;
    const bool is_alike = members_.empty() || next.operation == plan.operation;
    next.operation = is_alike ? plan.operation : "write";
    return {*latest_, std::move(next), NewFiles(latest_->store()), attempt.rows};
  }

  void Accept(Attempt& own, const CommitPlan& plan, Attempt& attempt) {
    files_.push_back(plan.files);
    attempt.files.TakeOver(own.files);
    attempt.next = std::move(own.next);
    attempt.rows = std::move(own.rows);
  }

  bool IsAffected(const CommitPlan& plan, const RowChanges& rows) {
    const Manifest& latest = latest_->manifest();
    Manifest added = {
        .version = latest.version,
        .schema = latest.schema,
        .field_ids = latest.field_ids,
        .next_field_id = latest.next_field_id,
        .grown_field_ids = latest.grown_field_ids,
        .next_row_id = rows.appended.empty() ? latest.next_row_id : rows.appended.back().end_row_id,
        .recent_fragments = rows.appended,
        .recent_deletions = RowSet::Range(0, latest.next_row_id).Serialize()};
    // Other rows may get these ids, so it shares no cache with the handle.
    added_ = std::make_shared<Snapshot>(latest_->store(), std::move(added), added_.get());
    return plan.queueing->is_affected_by(*added_, rows.deleted).ValueOr(true);
  }

  // A later write may have absorbed a list or a deletion file that an earlier one made.
  static void DiscardReplacedFiles(Attempt& attempt) {
    const std::vector<FileRef> used = attempt.next.DirectFiles();
    for (const std::string& path : std::vector(attempt.files.paths())) {
      if (std::ranges::count(used, path, &FileRef::path) == 0) attempt.files.Discard({path});
    }
  }

  const std::list<QueuedWrite*>& writes_;
  const SnapshotPtr& known_;
  SnapshotPtr latest_;

  std::vector<QueuedWrite*> appends_;  // the writes whose rows are in `fragments_`
  NewFiles row_files_;
  std::vector<FragmentRecord> fragments_;

  std::vector<QueuedWrite*> members_;
  std::vector<NewFiles*> files_;
  SnapshotPtr added_;
  bool is_closed_ = false;
};

}  // namespace

void CommitTogether(const std::list<QueuedWrite*>& writes) noexcept {
  for (QueuedWrite* write : writes) write->is_deferred = false;
  try {
    SharedCommit(writes).Run();
  } catch (...) {  // as when memory or threads run out
    for (QueuedWrite* write : writes) {
      write->is_deferred = false;
      if (write->outcome.ok() && *write->outcome == nullptr)
        write->exception = std::current_exception();
    }
  }
}

}  // namespace pilum
