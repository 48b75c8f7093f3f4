// Arrow's compute functions, and one of our own that tests values against a KeySet.
#pragma once

#include <arrow/compute/type_fwd.h>

#include <cstdint>
#include <string_view>

#include "base/status.h"
#include "filter/key_set.h"

namespace pilum {

// Registers Arrow's kernels and ours, once. Call it before binding an expression.
Status LoadFunctions();

// Whether `operand`, or for a list one of its elements, is in `keys`. Null for a null operand.
arrow::compute::Expression InKeys(arrow::compute::Expression operand, KeySet keys,
                                  const KeyType& type);

// ToInstant, in whole seconds.
Result<int64_t> AssumeZone(int64_t wall_clock, std::string_view zone);

}  // namespace pilum
