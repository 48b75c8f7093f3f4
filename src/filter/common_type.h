// The type of a value that is made from several others.
#pragma once

#include <memory>
#include <vector>

#include "base/status.h"
#include "filter/operand.h"

namespace pilum {

// Converts the operands to one type that holds them all, and gives them one result_type.
Status ToCommonType(std::vector<Operand>& operands);

// The result_type of a number that was computed from `inputs`: the narrowest integer type that
// holds the types of them all, or float64 where only a literal such as 1.5 made it a decimal.
std::shared_ptr<arrow::DataType> ResultTypeOf(const Operand& result,
                                              const std::vector<Operand>& inputs);

// In its result_type. A value that does not fit is an error when it is met.
Result<Operand> AsResult(const Operand& operand);

// A kList node as one value.
Result<Operand> ListOperand(const Node& list);

}  // namespace pilum
