#include "edit/column_values.h"

#include <arrow/record_batch.h>

#include <utility>

#include "base/progress.h"

namespace pilum {

Result<RowSet> LiveRowsFrom(const Snapshot& snapshot, RowId first) {
  ARROW_ASSIGN_OR_RAISE(const RowSet live, snapshot.LiveRows());
  return live.Subtract(RowSet::Range(0, first));
}

Result<ColumnFiles> ColumnValues::CoverRowsOf(const Snapshot& latest) {
  ARROW_ASSIGN_OR_RAISE(const RowSet rows, LiveRowsFrom(latest, covered_end_));
  if (!rows.empty()) {
    ARROW_ASSIGN_OR_RAISE(ReaderPtr values, compute_(latest, rows));
    if (covered_end_ == 0) values = WithProgress(values, progress_, "write", rows.count());
    ARROW_RETURN_NOT_OK(files_.Write(*values, rows));
  }
  covered_end_ = latest.next_row_id();
  return ColumnFiles{files_.schema(), files_.records()};
}

ReaderPtr WithProgress(const ReaderPtr& data, const ProgressCallback& progress, std::string stage,
                       int64_t total) {
  const auto counter = std::make_shared<ProgressStage>(progress, std::move(stage), total);
  return MakeBatchStream(data->schema(), [data, counter]() -> Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(BatchPtr batch, data->Next());
    if (batch != nullptr) {
      counter->Advance(batch->num_rows());
    } else {
      counter->Finish();
    }
    return batch;
  });
}

}  // namespace pilum
