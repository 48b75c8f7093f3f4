// Comparisons of operands, and tests of what a list holds.
#pragma once

#include <vector>

#include "base/status.h"
#include "filter/json_values.h"
#include "filter/operand.h"
#include "filter/syntax.h"

namespace pilum {

// `op` is kEqual to kGreaterEqual.
Result<Operand> CompareOperands(Op op, const Operand& left, const Operand& right);

// `node` is a comparison whose second argument is constant, and `subject` is its first.
Result<Operand> CompareWithConstants(const Syntax& syntax, const Node& node,
                                     const Operand& subject);

// `node` is kHas or kEqualAny. `wanted` is its second argument, unless that is constant.
Result<Operand> ListHolds(const Syntax& syntax, const Node& node, const Operand& list,
                          const Operand& wanted);

// How a loose operand meets constants, which indexes must follow.
//
// Those that a value of `type` cannot be compared with become NULL.
std::vector<Constant> ComparableConstants(std::vector<Constant> constants,
                                          const arrow::DataType& type);
// The kinds of JSON values that are compared with them.
std::vector<JsonAs> KindsOfConstants(const std::vector<Constant>& constants);
// The timestamp, time or UUID that a column of that type would read a constant as, or else NULL.
Constant ValueSpelledBy(const Constant& constant);

}  // namespace pilum
