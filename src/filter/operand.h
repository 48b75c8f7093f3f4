// Typed Arrow expressions, and the conversions that let two of them meet without losing values.
#pragma once

#include <arrow/compute/expression.h>

#include <memory>
#include <vector>

#include "base/status.h"
#include "filter/arrow_functions.h"
#include "filter/syntax.h"

namespace pilum {

struct Operand {
  arrow::compute::Expression expression;  // not bound
  std::shared_ptr<arrow::DataType> type;
  const Constant* constant = nullptr;  // if it is one
  // Numbers are computed in wide types. This is the type that the result is given in, if it
  // differs.
  std::shared_ptr<arrow::DataType> result_type;

  bool is_null() const { return type->id() == arrow::Type::NA; }
};

Operand Literal(const std::shared_ptr<arrow::Scalar>& value);
Operand NullOperand(const std::shared_ptr<arrow::DataType>& type);

// A call of one of Arrow's functions; NULL if an argument is. InvalidInput if it takes no such
// types.
Result<Operand> CallArrow(const char* function, const std::vector<Operand>& args,
                          std::shared_ptr<arrow::compute::FunctionOptions> options = nullptr);

// A call of a function of our own, whose result has `type`.
Operand Apply(const std::vector<Operand>& args, const std::shared_ptr<arrow::DataType>& type,
              ArrayFunction function);

// Unchecked: for a conversion that widens, or rounds to a float as SQL does.
Operand CastTo(Operand operand, const std::shared_ptr<arrow::DataType>& type);

// A value that would change is an error when it is met.
Result<Operand> CheckedCast(const Operand& operand, const std::shared_ptr<arrow::DataType>& type);

bool IsNumeric(const Operand& operand);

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
