// SQL's CAST.
#pragma once

#include <arrow/compute/api_scalar.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/status.h"
#include "filter/operand.h"

namespace pilum {

// `name` has single spaces between its words, and `sizes` are the numbers in parentheses after it.
Result<std::shared_ptr<arrow::DataType>> SqlType(std::string_view name, std::span<const int> sizes);

// A fraction is cut off for an integer, and rounded for a decimal or a float. A value that is out
// of range, or text that spells none, is an error when it is met, or else null if `or_null`.
Result<Operand> SqlCast(const Operand& operand, const std::shared_ptr<arrow::DataType>& type,
                        bool or_null = false);

// A number that is Widened, to so many digits after the point.
Result<Operand> Rounded(const Operand& number, int64_t digits, arrow::compute::RoundMode mode);

}  // namespace pilum
