#include "edit/update.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <utility>

#include "edit/assignments.h"
#include "edit/matches.h"
#include "edit/rounding.h"
#include "ingest/conform.h"
#include "table/deletions.h"
#include "table/scan.h"

namespace pilum {
namespace {

// The stored rows, which end in their ids, with the assigned values in place of their own.
Result<BatchPtr> WithAssigned(const BatchPtr& stored, const BoundAssignments& assignments) {
  ARROW_ASSIGN_OR_RAISE(const BatchPtr values, assignments.Evaluate(*stored));
  ARROW_ASSIGN_OR_RAISE(BatchPtr rows, stored->RemoveColumn(stored->num_columns() - 1));
  for (int i = 0; i < values->num_columns(); ++i) {
    const int column = rows->schema()->GetFieldIndex(values->column_name(i));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr rounded,
                          RoundedFor(values->column(i), *rows->schema()->field(column)));
    ARROW_ASSIGN_OR_RAISE(
        rows,
        rows->SetColumn(column, arrow::field(values->column_name(i), rounded->type()), rounded));
  }
  return rows;
}

// One update, on one set of columns.
class RowUpdate {
 public:
  RowUpdate(const SnapshotPtr& base, BoundAssignments assignments, const Filter& where)
      : base_(base),
        assignments_(std::move(assignments)),
        matches_(where),
        added_(base, WriteOptions().max_rows_per_file) {}

  Result<Written> Commit() {
    CommitPlan plan = added_.Plan("update", [&](Attempt& attempt) { return Apply(attempt); });
    plan.asks_for_turn = true;
    ARROW_ASSIGN_OR_RAISE(Written written, CommitOrRestart(base_, plan));
    written.counts.num_updated_rows = num_updated_;
    return written;
  }

 private:
  Result<bool> Apply(Attempt& attempt) {
    ARROW_ASSIGN_OR_RAISE(const RowSet rows, matches_.In(attempt.latest));
    num_updated_ = rows.count();
    if (rows.empty()) return false;
    ARROW_RETURN_NOT_OK(Rewrite(attempt.latest, rows.Subtract(rewritten_)));
    // Others may have deleted or replaced some rows since an earlier try wrote them.
    std::vector<RowId> outdated = rewritten_.Subtract(rows).ToVector();
    for (RowId& id : outdated) id = attempt.next.next_row_id + rewritten_.Rank(id);
    ARROW_RETURN_NOT_OK(added_.AppendTo(attempt));
    ARROW_RETURN_NOT_OK(AddDeletions(attempt, rows.Union(RowSet::FromSorted(outdated))));
    return true;
  }

  // `rows` come after all that were rewritten before.
  Status Rewrite(const Snapshot& latest, const RowSet& rows) {
    if (rows.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(ReaderPtr data, ScanRows(latest, rows, {.with_row_id = true}));
    data = MapBatches(data, base_->schema(),
                      [&](const BatchPtr& batch) { return WithAssigned(batch, assignments_); });
    ARROW_ASSIGN_OR_RAISE(data, Conform(data, added_.rows().schema(), BadVectors::kError,
                                        {.stored = latest.shared_from_this()}));
    ARROW_RETURN_NOT_OK(added_.rows().Write(*data));
    rewritten_ = rewritten_.Union(rows);
    return Status::OK();
  }

  SnapshotPtr base_;
  BoundAssignments assignments_;
  FilterMatches matches_;
  NewRows added_;
  RowSet rewritten_;  // the stored rows that `added_` has successors of, in the same order
  int64_t num_updated_ = 0;
};

}  // namespace

Result<Written> UpdateRows(const SnapshotPtr& base, const Assignments& assignments,
                           const Filter& where) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<Filter> texts, ShareOutParameters(assignments, where));
  return Restarting(base, [&](const SnapshotPtr& table) -> Result<Written> {
    for (const auto& [name, sql] : assignments) ARROW_RETURN_NOT_OK(table->FindColumn(name));
    ARROW_ASSIGN_OR_RAISE(auto bound, BoundAssignments::Make(assignments, texts, *table));
    return RowUpdate(table, std::move(bound), texts.back()).Commit();
  });
}

}  // namespace pilum
