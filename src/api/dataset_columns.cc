// The methods of Dataset that change columns.
#include <utility>

#include "api/handle.h"
#include "edit/add_columns.h"
#include "edit/alter_columns.h"
#include "edit/fill.h"
#include "pilum/dataset.h"

namespace pilum {
namespace {

class CallingThread final : public ColumnWorkers {
 public:
  explicit CallingThread(const ColumnFunction& function) : function_(function) {}

  int num_workers() const override { return 1; }

  Status Start(int64_t number, BatchPtr rows) override {
    number_ = number;
    rows_ = std::move(rows);
    return Status::OK();
  }

  Result<Finished> Wait() override {
    ARROW_ASSIGN_OR_RAISE(ReaderPtr columns, function_(std::exchange(rows_, nullptr)));
    return Finished{number_, std::move(columns)};
  }

 private:
  const ColumnFunction& function_;
  int64_t number_ = 0;
  BatchPtr rows_;
};

}  // namespace

Status Dataset::AddNullColumns(const std::shared_ptr<arrow::Schema>& schema) {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, handle_->LatestToWrite());
  return handle_->AdvanceTo(pilum::AddNullColumns(base, schema));
}

Status Dataset::AddSqlColumns(const Assignments& columns, const Filter& parameters,
                              const ProgressCallback& progress) {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, handle_->LatestToWrite());
  return handle_->AdvanceTo(pilum::AddSqlColumns(base, columns, parameters, progress));
}

Status Dataset::FillColumns(const ColumnFunction& function, const FillOptions& options) {
  if (!function) return InvalidInput("there is no function to fill the columns");
  CallingThread worker(function);
  return FillColumns(worker, options);
}

Status Dataset::FillColumns(ColumnWorkers& function, const FillOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, handle_->LatestToWrite());
  return handle_->AdvanceTo(pilum::FillColumns(base, function, options));
}

Status Dataset::AddColumns(const std::shared_ptr<arrow::RecordBatchReader>& data,
                           const std::shared_ptr<arrow::Schema>& schema,
                           const ProgressCallback& progress) {
  ARROW_RETURN_NOT_OK(handle_->LatestToWrite());
  return handle_->AdvanceTo(AddGivenColumns(handle_->snapshot(), data, schema, progress));
}

Status Dataset::Merge(const std::shared_ptr<arrow::RecordBatchReader>& data,
                      const std::string& left_on, const std::string& right_on,
                      const std::shared_ptr<arrow::Schema>& schema,
                      const ProgressCallback& progress) {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, handle_->LatestToWrite());
  return handle_->AdvanceTo(AddJoinedColumns(base, data, left_on, right_on, schema, progress));
}

Status Dataset::DropColumns(const std::vector<std::string>& paths) {
  const SnapshotPtr seen = handle_->snapshot();
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, handle_->LatestToWrite());
  for (const std::string& path : paths)
    ARROW_RETURN_NOT_OK(CheckSameVectorColumn(*seen, *base, path));
  return handle_->AdvanceTo(pilum::DropColumns(base, paths)).status();
}

Status Dataset::AlterColumns(const std::vector<ColumnAlteration>& alterations,
                             const ProgressCallback& progress) {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, handle_->LatestToWrite());
  return handle_->AdvanceTo(pilum::AlterColumns(base, alterations, progress)).status();
}

}  // namespace pilum
