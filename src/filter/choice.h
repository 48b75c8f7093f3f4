// CASE, which computes each of its parts only for the rows that reach it.
#pragma once

#include <vector>

#include "base/status.h"
#include "filter/operand.h"

namespace pilum {

// The value beside the first condition that is true, or else the last of `values`, which has one
// more. `columns` are all that they read.
Result<Operand> Choose(const std::vector<Operand>& conditions, std::vector<Operand> values,
                       std::vector<Operand> columns);

}  // namespace pilum
