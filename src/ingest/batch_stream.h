// Record batch readers made from a function.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <memory>

#include "base/status.h"

namespace pilum {

using BatchPtr = std::shared_ptr<arrow::RecordBatch>;
using ReaderPtr = std::shared_ptr<arrow::RecordBatchReader>;

// About how many bytes a batch should hold: enough to hide per-batch costs, few enough to stay in
// the processor's cache between reading and writing.
inline constexpr int64_t kBatchBytes = int64_t{4} << 20;

// `next` returns null at the end, and is not called again after that. Empty batches are skipped.
ReaderPtr MakeBatchStream(std::shared_ptr<arrow::Schema> schema,
                          std::function<Result<BatchPtr>()> next);

// Checks a batch from a file, whose offsets and text are not to be trusted.
Result<BatchPtr> Validated(Result<BatchPtr> batch);

}  // namespace pilum
