// Cuts a stream into batches of the size that its reader wants.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>

namespace pilum {

// No batch has more than `rows` rows, which must be positive. If `exact`, only the last has fewer,
// and those that span two of the source's are copied.
std::shared_ptr<arrow::RecordBatchReader> InBatchesOf(
    std::shared_ptr<arrow::RecordBatchReader> source, int64_t rows, bool exact);

}  // namespace pilum
