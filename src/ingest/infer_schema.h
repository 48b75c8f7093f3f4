// Decides which columns of new data are vectors, from their types and their leading rows.
#pragma once

#include <deque>
#include <memory>
#include <string_view>

#include "ingest/batch_stream.h"

namespace pilum {

// Whether a name such as "vector", "emb" or "title_embedding" says that a column holds vectors.
bool IsVectorName(std::string_view name);

// Whether a column has lists of a type that vectors are stored in, or a vector name and no other
// type.
bool MayHoldVectors(const arrow::Field& field);

// Reads as few batches as it needs, and a bounded number of bytes, and leaves them in `leading`.
Result<std::shared_ptr<arrow::Schema>> InferSchema(arrow::RecordBatchReader& data,
                                                   std::deque<BatchPtr>& leading);

}  // namespace pilum
