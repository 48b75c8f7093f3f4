#include "edit/fill.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/parallel.h"
#include "base/progress.h"
#include "edit/add_columns.h"
#include "edit/fill_resume.h"
#include "table/scan.h"
#include "table/versions.h"

namespace pilum {
namespace {

constexpr int64_t kDefaultFillRows = 8192;
constexpr int64_t kDefaultFillBytes = int64_t{64} << 20;
// A piece is committed as it is, so that the column is written only once, unless it is so small
// that the column would have too many files. Such pieces are copied together.
constexpr int64_t kLeastRowsOfKeptPiece = 4096;
constexpr int64_t kMostKeptPieces = 1024;

// The first of `rows` as one batch of its own memory: all of them, or about `max_bytes`.
Result<BatchPtr> ReadFillInput(const Snapshot& table, const RowSet& rows,
                               const std::vector<std::string>& columns, int64_t max_bytes) {
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr scan, ScanRows(table, rows, {.columns = columns}));
  if (rows.empty()) return arrow::RecordBatch::MakeEmpty(scan->schema());
  arrow::RecordBatchVector parts;
  for (int64_t bytes = 0; bytes < max_bytes;) {
    ARROW_ASSIGN_OR_RAISE(BatchPtr part, scan->Next());
    if (part == nullptr) break;
    bytes += arrow::util::ReferencedBufferSize(*part).ValueOr(0);
    parts.push_back(std::move(part));
  }
  Result<BatchPtr> batch = arrow::ConcatenateRecordBatches(parts);
  if (!batch.status().IsInvalid()) return batch;
  return InvalidInput(rows.count(), " rows do not fit into one batch: give a smaller batch_size");
}

class ColumnFill {
 public:
  ColumnFill(const SnapshotPtr& base, ColumnWorkers& function, const FillOptions& options)
      : base_(base),
        newest_(base),
        store_(base->store()),
        function_(function),
        options_(options),
        columns_(options.read_columns.value_or(base->schema()->field_names())),
        files_(store_) {}

  Result<SnapshotPtr> Run() {
    ARROW_ASSIGN_OR_RAISE(folder_, FolderOfPieces(*base_, columns_));
    if (options_.schema != nullptr) {
      ARROW_ASSIGN_OR_RAISE(schema_, StoredSchemaOf(AllNullable(*options_.schema)));
      ARROW_RETURN_NOT_OK(CheckNewNames(*base_, *schema_));
    }
    ARROW_RETURN_NOT_OK(Resume());
    const auto cover = [&](const Snapshot& latest) { return Cover(latest); };
    Result<SnapshotPtr> made =
        CommitColumns(base_, {.read_columns = columns_, .cover = cover, .files = &files_});
    if (made.ok()) {
      RemoveWork(/*committed=*/true);
    } else if (KindOf(made.status()) == ErrorKind::kCommitConflict &&
               KindOf(CheckStillWanted()) == ErrorKind::kCommitConflict) {
      RemoveWork(/*committed=*/false);  // no run can resume it, and it may hold erased rows
    }
    return made;
  }

 private:
  Status Resume() {
    ARROW_ASSIGN_OR_RAISE(left_, ReadPieces(store_, folder_));
    const auto trial = [&](const RowSet& rows) { return CallOnce(*base_, rows); };
    ARROW_ASSIGN_OR_RAISE(auto pieces, PiecesToResume(*base_, left_, schema_, trial));
    if (pieces.empty()) return Status::OK();
    run_ = pieces[0].run;
    schema_ = WidestPiece(pieces).schema;
    widenings_ = WidestPiece(pieces).widenings;
    for (FillPiece& piece : pieces) pieces_.emplace(piece.record.first_row_id, std::move(piece));
    return Status::OK();
  }

  // A fill can take days, so it should not learn only at its commit that it must fail.
  Status CheckStillWanted() {
    ARROW_ASSIGN_OR_RAISE(newest_, OpenLatest(store_, newest_));
    return CheckFilesStillFit(*base_, *newest_);
  }

  Result<ReaderPtr> CallOnce(const Snapshot& table, const RowSet& rows) {
    ARROW_ASSIGN_OR_RAISE(BatchPtr input, ReadFillInput(table, rows, columns_, INT64_MAX));
    ARROW_RETURN_NOT_OK(function_.Start(next_number_++, std::move(input)));
    ARROW_ASSIGN_OR_RAISE(ColumnWorkers::Finished finished, function_.Wait());
    return std::move(finished.columns);
  }

  Result<ColumnFiles> Cover(const Snapshot& latest) {
    next_field_id_ = latest.manifest().next_field_id;
    // A run that has taken the names may also have removed the pieces that the two share.
    if (schema_ != nullptr && !CheckNewNames(latest, *schema_).ok()) return ColumnFiles{schema_};
    ARROW_RETURN_NOT_OK(ComputeNewRows(latest));
    if (schema_ == nullptr) {  // there are no rows, so only an empty batch can tell
      ARROW_ASSIGN_OR_RAISE(const ReaderPtr result, CallOnce(latest, {}));
      ARROW_ASSIGN_OR_RAISE(const ReaderPtr none, ConformResult(result, 0));
      schema_ = none->schema();
    }
    ARROW_RETURN_NOT_OK(SettlePieces(latest));
    ARROW_RETURN_NOT_OK(CheckAllStillThere(*store_, kept_));
    return ColumnFiles{schema_, settled_};
  }

  Status ComputeNewRows(const Snapshot& latest) {
    while (!under_way_.empty()) ARROW_RETURN_NOT_OK(Collect());  // from a try that was cut short
    ARROW_ASSIGN_OR_RAISE(const RowSet rows, LiveRowsFrom(latest, computed_end_));
    if (rows.empty()) return Status::OK();
    ProgressStage progress(options_.progress_callback, computed_end_ == 0 ? "fill" : "catch up",
                           rows.count());
    const int64_t batch_rows = options_.batch_size.value_or(kDefaultFillRows);
    for (int64_t done = 0; done < rows.count() || !under_way_.empty();) {
      if (done == rows.count() || std::ssize(under_way_) >= function_.num_workers()) {
        ARROW_ASSIGN_OR_RAISE(const int64_t finished, Collect());
        progress.Advance(finished);
        continue;
      }
      const RowId first = rows.Select(done);
      const auto after = pieces_.upper_bound(first);
      const RowId end_before =
          after == pieces_.begin() ? 0 : std::prev(after)->second.record.end_row_id;
      if (first < end_before) {
        progress.Advance(rows.Rank(end_before) - done);
        done = rows.Rank(end_before);
        continue;
      }
      const int64_t stop = after == pieces_.end() ? rows.count() : rows.Rank(after->first);
      const auto up_to = [&](int64_t count) {
        return rows.Intersect(RowSet::Range(first, rows.Select(done + count - 1) + 1));
      };
      ARROW_ASSIGN_OR_RAISE(
          BatchPtr input, ReadFillInput(latest, up_to(std::min(batch_rows, stop - done)), columns_,
                                        options_.batch_size ? INT64_MAX : kDefaultFillBytes));
      under_way_.emplace(next_number_, up_to(input->num_rows()));
      done += input->num_rows();
      ARROW_RETURN_NOT_OK(function_.Start(next_number_++, std::move(input)));
    }
    progress.Finish();
    computed_end_ = latest.next_row_id();
    return Status::OK();
  }

  Result<ReaderPtr> ConformResult(const ReaderPtr& result, int64_t count) const {
    if (result == nullptr) return InvalidInput("the function gave no result");
    ARROW_RETURN_NOT_OK(CheckNewNames(*base_, *result->schema()));
    for (int i = 0; schema_ != nullptr && i < schema_->num_fields(); ++i) {
      if (result->schema()->GetFieldIndex(schema_->field(i)->name()) >= 0) continue;
      return InvalidInput("a result of the function has no column '", schema_->field(i)->name(),
                          "'");
    }
    return ConformNewColumns(result, schema_, options_.schema != nullptr, count,
                             "a result of the function");
  }

  // Saves the result of one batch, and returns its number of rows.
  Result<int64_t> Collect() {
    ARROW_ASSIGN_OR_RAISE(const ColumnWorkers::Finished finished, function_.Wait());
    const auto batch = under_way_.extract(finished.number);
    if (batch.empty()) return InvalidInput("no batch ", finished.number, " is under way");
    ARROW_RETURN_NOT_OK(CheckStillWanted());
    ARROW_RETURN_NOT_OK(CheckSameInputs(*base_, *newest_, columns_));
    const RowSet& rows = batch.mapped();
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr values, ConformResult(finished.columns, rows.count()));
    NewFiles files(store_);
    RowFiles written(store_, values->schema(), files, {});
    const Status saved = written.Write(*values, rows);
    if (KindOf(saved) == ErrorKind::kInvalidInput) {
      return InvalidInput("in the batch that starts at row id ", rows.Select(0), ": ",
                          saved.message());
    }
    ARROW_RETURN_NOT_OK(saved);
    if (schema_ != nullptr && !schema_->Equals(*written.schema())) ++widenings_;
    schema_ = written.schema();
    std::vector<FillPiece> pieces;
    for (const FragmentRecord& record : written.records()) {
      pieces.push_back({run_, schema_, widenings_, record, next_field_id_});
      ARROW_RETURN_NOT_OK(WritePieceNote(store_, folder_, pieces.back()));
    }
    files.Settle(Status::OK());
    for (FillPiece& piece : pieces) pieces_.emplace(piece.record.first_row_id, std::move(piece));
    return rows.count();
  }

  // Makes the files of the column from the pieces that have none yet.
  Status SettlePieces(const Snapshot& latest) {
    if (std::exchange(settled_widenings_, widenings_) != widenings_) {
      for (const FragmentRecord& record : std::exchange(settled_, {})) files_.Discard(record.file);
      kept_.clear();
      settled_end_ = 0;
    }
    ARROW_ASSIGN_OR_RAISE(const RowSet live, latest.LiveRows());
    const int64_t least = std::max(kLeastRowsOfKeptPiece, live.count() / kMostKeptPieces);
    const auto can_keep = [&](const FillPiece& piece) {
      return piece.record.num_rows >= least && piece.widenings == widenings_ &&
             piece.next_field_id == next_field_id_;
    };
    for (auto next = pieces_.lower_bound(settled_end_); next != pieces_.end();) {
      std::vector<const FillPiece*> small;
      for (; next != pieces_.end() && !can_keep(next->second); ++next)
        small.push_back(&next->second);
      if (small.empty()) {
        settled_.push_back((next++)->second.record);
        kept_.push_back(settled_.back().file.path);
      } else {
        const RowSet rows = live.Intersect(
            RowSet::Range(small[0]->record.first_row_id, small.back()->record.end_row_id));
        RowFiles copies(store_, schema_, files_, {});
        ARROW_RETURN_NOT_OK(copies.Write(*ScanPieces(store_, small, rows, schema_), rows));
        settled_.insert(settled_.end(), copies.records().begin(), copies.records().end());
      }
      settled_end_ = std::prev(next)->second.record.end_row_id;
    }
    return Status::OK();
  }

  // Also that of other runs for the same columns, which can no longer commit. A file stays if a
  // version has it, or may have it through a run that shared it; clean-up knows.
  void RemoveWork(bool committed) {
    if (schema_ == nullptr) return;
    const int64_t next_field_id = committed ? next_field_id_ : newest_->manifest().next_field_id;
    std::set<std::string> in_use;
    if (committed) in_use.insert(kept_.begin(), kept_.end());
    std::set<std::string> paths;
    const auto add = [&](const FillPiece& piece) {
      paths.insert(piece.note_path);
      const bool in_no_version =
          piece.record.num_rows < kLeastRowsOfKeptPiece || piece.next_field_id == next_field_id;
      if (in_no_version && !in_use.contains(piece.record.file.path)) {
        paths.insert(piece.record.file.path);
      }
    };
    for (const auto& [first, piece] : pieces_) add(piece);
    for (const FillPiece& piece : left_) {
      if (piece.schema->field_names() == schema_->field_names()) add(piece);
    }
    const std::vector<std::string> list(paths.begin(), paths.end());
    static_cast<void>(ParallelRequests(store_->requests_at_once(), std::ssize(list),
                                       [&](int64_t i) { return store_->Delete(list[i]); }));
  }

  SnapshotPtr base_;
  SnapshotPtr newest_;  // that has been seen
  std::shared_ptr<Store> store_;
  ColumnWorkers& function_;
  const FillOptions& options_;
  std::vector<std::string> columns_;  // that the function reads
  std::string folder_;
  std::vector<FillPiece> left_;  // by earlier runs
  std::string run_ = RandomName();
  int64_t next_field_id_ = 0;  // of the version that this try is for

  SchemaPtr schema_;  // null until the first result
  int64_t widenings_ = 0;
  std::map<RowId, FillPiece> pieces_;    // by their first rows
  std::map<int64_t, RowSet> under_way_;  // by their numbers
  int64_t next_number_ = 0;
  RowId computed_end_ = 0;

  std::vector<FragmentRecord> settled_;  // the column's files, for the pieces below `settled_end_`
  RowId settled_end_ = 0;
  int64_t settled_widenings_ = 0;
  std::vector<std::string> kept_;  // those of them that are pieces
  NewFiles files_;                 // and those that are copies
};

}  // namespace

Result<SnapshotPtr> FillColumns(const SnapshotPtr& base, ColumnWorkers& function,
                                const FillOptions& options) {
  if (options.batch_size.value_or(1) < 1) {
    return InvalidInput("batch_size must be positive, not ", *options.batch_size);
  }
  if (function.num_workers() < 1) {
    return InvalidInput("num_workers must be positive, not ", function.num_workers());
  }
  return ColumnFill(base, function, options).Run();
}

}  // namespace pilum
