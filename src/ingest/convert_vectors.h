// Converts any list of numbers to a vector column, and any list of those to a multi-vector column.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ingest/stored_types.h"
#include "pilum/table_options.h"

namespace pilum {

struct VectorTarget {
  std::string column;
  VectorType type;
  BadVectors on_bad_vectors = BadVectors::kError;
  // Nobody asked for this type, so integers must not be rounded to fit it.
  bool inferred = false;
};

struct ConvertedVectors {
  ArrayPtr vectors;               // shares the input's values if they need no change
  std::vector<int64_t> bad_rows;  // null in `vectors`; empty under BadVectors::kError
};

// `first_row` numbers the rows in messages.
Result<ConvertedVectors> ConvertVectors(const ArrayPtr& lists, const VectorTarget& target,
                                        int64_t first_row);

}  // namespace pilum
