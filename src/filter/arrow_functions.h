// Arrow's compute functions, and those of our own that compare keys and match patterns.
#pragma once

#include <arrow/compute/type_fwd.h>
#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "filter/key_set.h"
#include "filter/like_matcher.h"

namespace arrow {
class UnionArray;
}

namespace pilum {

// Registers Arrow's kernels and ours, once. Call it before binding an expression.
Status LoadFunctions();

// Whether `operand`, or for a list one of its elements, is in `keys`. Null for a null operand.
arrow::compute::Expression InKeys(arrow::compute::Expression operand, KeySet keys,
                                  const KeyType& type);

// Null for a null text.
arrow::compute::Expression IsLike(arrow::compute::Expression text, LikeMatcher pattern);

// These take operands whose types have a ValueOrder, and are null if an operand is.
//
// -1, 0 or 1 as `left` is below, equal to or above `right`, and NaN if either is NaN.
arrow::compute::Expression OrderByValue(arrow::compute::Expression left,
                                        arrow::compute::Expression right);
// Whether an element of `list` equals `value`.
arrow::compute::Expression HoldsValue(arrow::compute::Expression list,
                                      arrow::compute::Expression value);

// Computes an array from arrays of the same length. It may be called by several threads at once.
using ArrayFunction = std::function<Result<arrow::Datum>(const arrow::ArrayVector&)>;

// A call of `function`, whose result has `type`. There is at least one argument.
arrow::compute::Expression CallOnArrays(std::vector<arrow::compute::Expression> arguments,
                                        std::shared_ptr<arrow::DataType> type,
                                        ArrayFunction function);

// Where a row of lists or maps starts and ends among their values.
std::pair<int64_t, int64_t> ElementsOf(const arrow::ArraySpan& lists, int64_t row);

// Where the value of a row lies in the `field` of its union that has it.
int64_t PositionInMember(const arrow::UnionArray& mixed, int64_t row);

// The values at `positions`, and null for a negative one.
Result<std::shared_ptr<arrow::Array>> TakeOrNull(const arrow::Array& values,
                                                 const std::vector<int64_t>& positions);

// A scalar is repeated `length` times.
Result<std::shared_ptr<arrow::Array>> AsArray(const arrow::Datum& values, int64_t length);

// ToInstant, in whole seconds.
Result<int64_t> AssumeZone(int64_t wall_clock, std::string_view zone);

}  // namespace pilum
