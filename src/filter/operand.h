// Typed Arrow expressions, and the conversions that let two of them meet without losing values.
#pragma once

#include <arrow/compute/expression.h>

#include <memory>

#include "base/status.h"
#include "filter/syntax.h"

namespace pilum {

struct Operand {
  arrow::compute::Expression expression;  // not bound
  std::shared_ptr<arrow::DataType> type;
  const Constant* constant = nullptr;  // if it is one
};

Result<Operand> ConstantOperand(const Constant& constant);

// In a type that Arrow has kernels for: out of any dictionary, view or extension, and not tiny.
Operand Plain(Operand operand);

// Makes both Plain and, if they are numbers, gives them the type in which `op` is carried out.
void Unify(Op op, Operand& left, Operand& right);

// The same for an operand alone: an integer gets 64 bits.
Operand Widened(Operand operand);

// The same for comparing the elements of a list with a value.
void UnifyElements(Operand& list, Operand& value);

// `text LIKE pattern`, in which `escape` is empty or one character.
Result<arrow::compute::Expression> MatchLike(arrow::compute::Expression text,
                                             std::string_view pattern, std::string_view escape,
                                             bool ignore_case);

}  // namespace pilum
