#include "filter/operand.h"

#include <arrow/array/util.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/extension_type.h>

#include <utility>

#include "filter/extension_types.h"

namespace pilum {
namespace {

namespace cp = arrow::compute;

constexpr int kUInt64Digits = 20;

std::shared_ptr<arrow::DataType> WideDecimalFor(const arrow::DataType& type) {
  if (!arrow::is_decimal(type.id())) return arrow::decimal256(kUInt64Digits, 0);
  const auto& decimal = static_cast<const arrow::DecimalType&>(type);
  return arrow::decimal256(decimal.precision(), decimal.scale());
}

// Whether a float64 holds every value of the type.
bool FitsDouble(const arrow::DataType& type) {
  return arrow::is_floating(type.id()) || (arrow::is_integer(type.id()) && type.byte_width() <= 4);
}

bool IsExactNumber(const arrow::DataType& type) {
  // The rest of a decimal256 is room for the digits that the other side needs.
  return arrow::is_integer(type.id()) ||
         (arrow::is_decimal(type.id()) &&
          static_cast<const arrow::DecimalType&>(type).precision() <=
              arrow::Decimal128Type::kMaxPrecision);
}

}  // namespace

Operand Truth(cp::Expression expression) { return {std::move(expression), arrow::boolean()}; }

Operand Unknown() { return NullOperand(arrow::boolean()); }

Operand Loose(Operand operand) {
  operand.loose = true;
  return operand;
}

Operand Literal(const std::shared_ptr<arrow::Scalar>& value) {
  return {cp::literal(value), value->type};
}

Operand NullOperand(const std::shared_ptr<arrow::DataType>& type) {
  return Literal(arrow::MakeNullScalar(type));
}

Result<Operand> CallArrow(const char* function, const std::vector<Operand>& args,
                          std::shared_ptr<cp::FunctionOptions> options) {
  // Arrow is asked for the type with columns in place of the arguments, which may be large.
  std::vector<cp::Expression> expressions, stand_ins;
  arrow::FieldVector fields;
  std::string types;
  for (const Operand& arg : args) {
    if (arg.is_null()) return arg;
    expressions.push_back(arg.expression);
    stand_ins.push_back(arg.expression.literal() != nullptr
                            ? arg.expression
                            : cp::field_ref(static_cast<int>(fields.size())));
    fields.push_back(arrow::field("", arg.type));
    types += (types.empty() ? "" : " and ") + TypeName(*arg.type);
  }
  const Result<cp::Expression> bound =
      cp::call(function, std::move(stand_ins), options).Bind(arrow::Schema(std::move(fields)));
  if (!bound.ok()) return InvalidInput("this cannot be applied to ", types);
  return Operand{cp::call(function, std::move(expressions), std::move(options)),
                 bound->type()->GetSharedPtr()};
}

Operand Apply(const std::vector<Operand>& args, const std::shared_ptr<arrow::DataType>& type,
              ArrayFunction function) {
  std::vector<cp::Expression> expressions;
  expressions.reserve(args.size());
  for (const Operand& arg : args) expressions.push_back(arg.expression);
  return {CallOnArrays(std::move(expressions), type, std::move(function)), type};
}

Operand CastTo(Operand operand, const std::shared_ptr<arrow::DataType>& type) {
  if (operand.type->Equals(*type)) return operand;
  if (operand.constant != nullptr && arrow::is_floating(type->id())) {
    operand.expression = cp::literal(ToDouble(*operand.constant));
  }
  return {cp::call("cast", {std::move(operand.expression)}, cp::CastOptions::Unsafe(type)), type};
}

Result<Operand> CheckedCast(const Operand& operand, const std::shared_ptr<arrow::DataType>& type) {
  if (operand.type->Equals(*type)) return operand;
  if (operand.is_null()) return NullOperand(type);
  Result<Operand> cast =
      CallArrow("cast", {operand}, std::make_shared<cp::CastOptions>(cp::CastOptions::Safe(type)));
  if (cast.ok()) return cast;
  return InvalidInput("a value of type ", TypeName(*operand.type), " cannot become ",
                      TypeName(*type));
}

bool IsNumeric(const Operand& operand) {
  return arrow::is_numeric(operand.type->id()) || arrow::is_decimal(operand.type->id());
}

Operand AsWideDecimal(const Operand& exact_number) {
  return CastTo(exact_number, WideDecimalFor(*exact_number.type));
}

bool IsNotCausedByValues(const Status& status) {
  return status.IsOutOfMemory() || (!status.ok() && KindOf(status) == ErrorKind::kInterrupted);
}

std::vector<Operand> Subexpression::StandIns(std::vector<Operand> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    // Dates and intervals are known by their literals.
    const arrow::Datum* literal = inputs[i].expression.literal();
    if (literal != nullptr && literal->scalar()->is_valid) continue;
    inputs[i].expression = cp::field_ref(static_cast<int>(i));
  }
  return inputs;
}

Result<Subexpression> Subexpression::Make(const Operand& body, const std::vector<Operand>& inputs) {
  arrow::FieldVector fields;
  for (const Operand& input : inputs) fields.push_back(arrow::field("", input.type));
  Subexpression made;
  ARROW_ASSIGN_OR_RAISE(made.bound_, body.expression.Bind(arrow::Schema(std::move(fields))));
  return made;
}

Result<Operand> Subexpression::Share(
    const std::vector<Operand>& inputs,
    const std::function<Result<Operand>(const std::vector<Operand>&)>& body) {
  ARROW_ASSIGN_OR_RAISE(const Operand result, body(StandIns(inputs)));
  ARROW_ASSIGN_OR_RAISE(const Subexpression bound, Make(result, inputs));
  return Apply(inputs, result.type, [bound](const auto& arrays) -> Result<arrow::Datum> {
    return bound.Evaluate(arrays);
  });
}

Result<std::shared_ptr<arrow::Array>> Subexpression::Evaluate(
    const arrow::ArrayVector& inputs) const {
  const int64_t length = inputs[0]->length();
  if (length == 0) return arrow::MakeEmptyArray(bound_.type()->GetSharedPtr());
  const cp::ExecBatch batch({inputs.begin(), inputs.end()}, length);
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum values, cp::ExecuteScalarExpression(bound_, batch));
  return AsArray(values, length);
}

Result<Operand> ConstantOperand(const Constant& constant) {
  ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::Scalar> scalar, ToScalar(constant));
  return Operand{cp::literal(scalar), scalar->type, &constant};
}

Operand Plain(Operand operand) {
  const std::shared_ptr<arrow::DataType> type = operand.type;
  switch (type->id()) {
    case arrow::Type::DICTIONARY:
      return Plain(CastTo(operand, static_cast<const arrow::DictionaryType&>(*type).value_type()));
    case arrow::Type::EXTENSION:
      if (IsUuid(*type)) return operand;  // its bytes must not be taken for its text
      return Plain(CastTo(operand, static_cast<const arrow::ExtensionType&>(*type).storage_type()));
    case arrow::Type::STRING_VIEW:
      return CastTo(operand, arrow::large_utf8());
    case arrow::Type::BINARY_VIEW:
      return CastTo(operand, arrow::large_binary());
    case arrow::Type::HALF_FLOAT:
      return CastTo(operand, arrow::float32());
    case arrow::Type::DECIMAL32:
    case arrow::Type::DECIMAL64:
      return CastTo(operand, WideDecimalFor(*type));
    default:
      return operand;
  }
}

void Unify(Op op, Operand& left, Operand& right) {
  left = Plain(left);
  right = Plain(right);
  if (!IsNumeric(left) || !IsNumeric(right)) return;
  const auto either = [&](auto test) { return test(left.type->id()) || test(right.type->id()); };
  const auto is_single = [](const Operand& operand) {
    return operand.constant != nullptr || operand.type->id() == arrow::Type::FLOAT;
  };
  std::shared_ptr<arrow::DataType> type = arrow::int64();
  if (op == Op::kDivide || either([](auto id) { return arrow::is_floating(id); })) {
    const bool single = is_single(left) && is_single(right) &&
                        either([](auto id) { return id == arrow::Type::FLOAT; });
    type = single ? arrow::float32() : arrow::float64();
  } else if (either([](auto id) { return id == arrow::Type::UINT64 || arrow::is_decimal(id); })) {
    type = nullptr;
  }
  left = CastTo(left, type ? type : WideDecimalFor(*left.type));
  right = CastTo(right, type ? type : WideDecimalFor(*right.type));
}

Operand Widened(Operand operand) {
  Operand same = operand;
  Unify(Op::kAdd, operand, same);
  return operand;
}

bool ArrowComparesExactly(const arrow::DataType& a, const arrow::DataType& b) {
  if (a.Equals(b)) return !IsUuid(a);
  return (FitsDouble(a) && FitsDouble(b)) || (IsExactNumber(a) && IsExactNumber(b)) ||
         (arrow::is_string(a.id()) && arrow::is_string(b.id()));
}

}  // namespace pilum
