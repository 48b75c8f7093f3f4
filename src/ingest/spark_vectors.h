// Spark ML's vectors: structs that are dense (type 1, values) or sparse (type 0, size, indices and
// values).
#pragma once

#include <cstdint>
#include <vector>

#include "ingest/stored_types.h"

namespace pilum {

bool IsSparkVectorType(const arrow::DataType& type);

int64_t SparkVectorLength(const arrow::Array& vectors, int64_t row);  // 0 for null

// Lists of float64, with the zeros of sparse vectors filled in.
Result<ArrayPtr> DenseSparkVectors(const arrow::Array& vectors);

}  // namespace pilum
