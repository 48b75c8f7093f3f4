// Typed Arrow expressions, and the conversions that let two of them meet without losing values.
#pragma once

#include <arrow/compute/expression.h>

#include <functional>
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
  // It came from a path whose values may be of any kind, such as one into JSON. Where it meets
  // another kind of value the result is null, and not an error.
  bool loose = false;

  bool is_null() const { return type->id() == arrow::Type::NA; }
};

Operand Truth(arrow::compute::Expression expression);
Operand Unknown();  // a null boolean
Operand Loose(Operand operand);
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
Operand AsWideDecimal(const Operand& exact_number);

// Whether an evaluation was interrupted or ran out of memory.
bool IsNotCausedByValues(const Status& status);

// An expression that a function of our own evaluates, on arrays of its choosing.
class Subexpression {
 public:
  // Operands like `inputs` that refer to those arrays, in order.
  static std::vector<Operand> StandIns(std::vector<Operand> inputs);

  // `body` is made from the StandIns of `inputs`.
  static Result<Subexpression> Make(const Operand& body, const std::vector<Operand>& inputs);

  // An operand that computes each input once, however often `body` uses it.
  static Result<Operand> Share(
      const std::vector<Operand>& inputs,
      const std::function<Result<Operand>(const std::vector<Operand>&)>& body);

  Result<std::shared_ptr<arrow::Array>> Evaluate(const arrow::ArrayVector& inputs) const;

 private:
  arrow::compute::Expression bound_;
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
