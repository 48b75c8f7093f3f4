// CASE and coalesce, which compute each of their parts only for the rows that reach it.
#pragma once

#include <vector>

#include "base/status.h"
#include "filter/operand.h"

namespace pilum {

// The value beside the first condition that is true, or else the last of `values`, which has one
// more. Without conditions, the first value that is not null. `columns` are all that they read.
Result<Operand> Choose(const std::vector<Operand>& conditions, std::vector<Operand> values,
                       std::vector<Operand> columns);

// For each row, the first of these values that is not null. They have one type and one length.
Result<arrow::Datum> FirstValid(const arrow::ArrayVector& arrays);

}  // namespace pilum
