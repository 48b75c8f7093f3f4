// Decides which columns of new data are vectors, from their types and their leading rows.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>

#include "ingest/batch_stream.h"
#include "ingest/stored_types.h"

namespace pilum {

// Whether a name such as "vector", "emb" or "title_embedding" says that a column holds vectors.
bool IsVectorName(std::string_view name);

// Whether a column has lists of a type that vectors are stored in, or a vector name and no other
// type.
bool MayHoldVectors(const arrow::Field& field);

// Whether a column has a vector name, but has had no value yet.
bool AwaitsVectors(const arrow::Field& field);

// Reads as few batches as it needs, and a bounded number of bytes, and leaves them in `leading`.
// A column with a vector name whose leading rows are all null gets the null type.
Result<std::shared_ptr<arrow::Schema>> InferSchema(arrow::RecordBatchReader& data,
                                                   std::deque<BatchPtr>& leading);

// The same rule for the first values of a column that had none. Null if they are not vectors.
// `has_vectors` says whether another column has.
Result<TypePtr> InferVectorType(const std::string& name, const ArrayPtr& values, bool has_vectors);

}  // namespace pilum
