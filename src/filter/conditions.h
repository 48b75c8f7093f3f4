// Comparisons of operands, and tests of what a list holds.
#pragma once

#include "base/status.h"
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

}  // namespace pilum
