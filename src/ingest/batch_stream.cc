#include "ingest/batch_stream.h"

#include <arrow/record_batch.h>

#include <utility>

#include "base/interrupt.h"

namespace pilum {
namespace {

class BatchStream final : public arrow::RecordBatchReader {
 public:
  BatchStream(std::shared_ptr<arrow::Schema> schema, std::function<Result<BatchPtr>()> next)
      : schema_(std::move(schema)), next_(std::move(next)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  Status ReadNext(BatchPtr* batch) override {
    *batch = nullptr;
    while (next_) {
      ARROW_RETURN_NOT_OK(CheckInterrupt());
      ARROW_ASSIGN_OR_RAISE(*batch, next_());
      if (*batch == nullptr) return Close();
      if ((*batch)->num_rows() > 0) break;
    }
    return Status::OK();
  }

  Status Close() override {
    next_ = nullptr;
    return Status::OK();
  }

 private:
  std::shared_ptr<arrow::Schema> schema_;
  std::function<Result<BatchPtr>()> next_;
};

}  // namespace

ReaderPtr MakeBatchStream(std::shared_ptr<arrow::Schema> schema,
                          std::function<Result<BatchPtr>()> next) {
  return std::make_shared<BatchStream>(std::move(schema), std::move(next));
}

Result<BatchPtr> Validated(Result<BatchPtr> batch) {
  if (batch.ok() && *batch != nullptr) ARROW_RETURN_NOT_OK((*batch)->ValidateFull());
  return batch;
}

}  // namespace pilum
