#include "table/sized_batches.h"

#include <arrow/record_batch.h>

#include <utility>

#include "base/exit_gate.h"
#include "base/status.h"

namespace pilum {
namespace {

class SizedBatches final : public arrow::RecordBatchReader {
 public:
  SizedBatches(std::shared_ptr<arrow::RecordBatchReader> source, int64_t rows, bool exact)
      : source_(std::move(source)), rows_(rows), exact_(exact) {}

  std::shared_ptr<arrow::Schema> schema() const override { return source_->schema(); }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    const DelayExit reading;  // an exported stream is read outside any call of the bindings
    *batch = nullptr;
    while (gathered_ < (exact_ ? rows_ : 1)) {
      if (rest_ == nullptr || rest_->num_rows() == 0) {
        ARROW_RETURN_NOT_OK(source_->ReadNext(&rest_));
        if (rest_ == nullptr) break;
      }
      pieces_.push_back(rest_->Slice(0, rows_ - gathered_));
      gathered_ += pieces_.back()->num_rows();
      rest_ = rest_->Slice(pieces_.back()->num_rows());
    }
    if (gathered_ == 0) return Status::OK();
    Result<std::shared_ptr<arrow::RecordBatch>> joined =
        pieces_.size() == 1 ? pieces_[0] : arrow::ConcatenateRecordBatches(pieces_);
    if (joined.status().IsInvalid()) {
      return InvalidInput(gathered_, " rows do not fit one batch: ", joined.status().message());
    }
    ARROW_ASSIGN_OR_RAISE(*batch, std::move(joined));
    pieces_.clear();
    gathered_ = 0;
    return Status::OK();
  }

 private:
  std::shared_ptr<arrow::RecordBatchReader> source_;
  int64_t rows_;
  bool exact_;
  arrow::RecordBatchVector pieces_;  // of the next batch
  int64_t gathered_ = 0;             // their rows
  std::shared_ptr<arrow::RecordBatch> rest_;
};

}  // namespace

std::shared_ptr<arrow::RecordBatchReader> InBatchesOf(
    std::shared_ptr<arrow::RecordBatchReader> source, int64_t rows, bool exact) {
  return std::make_shared<SizedBatches>(std::move(source), rows, exact);
}

}  // namespace pilum
