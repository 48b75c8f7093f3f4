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
// A UUID stays one.
Operand Plain(Operand operand);

// Makes both Plain and, if they are numbers, gives them the type in which `op` is carried out.
void Unify(Op op, Operand& left, Operand& right);

// The same for an operand alone: an integer gets 64 bits.
Operand Widened(Operand operand);

// Whether Arrow compares two Plain types by value once they are unified. For the other pairs it
// would round, overflow, compare bytes that mean different things, or refuse.
bool ArrowComparesExactly(const arrow::DataType& a, const arrow::DataType& b);

}  // namespace pilum
