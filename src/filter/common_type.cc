#include "filter/common_type.h"

#include <arrow/array/builder_base.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/extension/json.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "filter/casts.h"
#include "filter/extension_types.h"
#include "filter/json_spelling.h"
#include "filter/json_values.h"
#include "filter/paths.h"
#include "filter/temporal.h"
#include "filter/time_arithmetic.h"

namespace pilum {
namespace {

namespace cp = arrow::compute;

using TypePointer = std::shared_ptr<arrow::DataType>;

const arrow::DecimalType& AsDecimalType(const arrow::DataType& type) {
  return static_cast<const arrow::DecimalType&>(type);
}

// A literal with a point is a float64, unless that would drop some of its digits.
TypePointer GivenType(const Operand& operand) {
  if (operand.result_type != nullptr) return operand.result_type;
  if (operand.constant == nullptr || !arrow::is_decimal(operand.type->id())) return operand.type;
  const Constant& number = *operand.constant;
  const arrow::DecimalType& type = AsDecimalType(*operand.type);
  if (number.kind == Constant::Kind::kInteger) {
    if (number.integer == static_cast<uint64_t>(number.integer)) return arrow::uint64();
  } else if (type.precision() <= std::numeric_limits<double>::digits10 ||
             ToDigits({.kind = Constant::Kind::kFloat, .real = ToDouble(number)}) == number.text) {
    return arrow::float64();
  }
  return arrow::decimal128(type.precision(), type.scale());
}

struct IntegerRange {
  Int128 least = 0;
  Int128 most = 0;

  static IntegerRange Of(const arrow::DataType& type) {
    const Int128 count = Int128{1} << type.bit_width();
    if (arrow::is_unsigned_integer(type.id())) return {0, count - 1};
    return {-count / 2, count / 2 - 1};
  }
};

// A literal takes the type of what it meets, if that holds it.
TypePointer NarrowestInteger(const std::vector<Operand>& inputs) {
  const auto is_literal = [](const Operand& input) {
    return input.constant != nullptr && input.result_type == nullptr;
  };
  const bool only_literals = std::ranges::all_of(inputs, is_literal);
  IntegerRange needed;
  for (const Operand& input : inputs) {
    const IntegerRange range = is_literal(input) && !only_literals
                                   ? IntegerRange{input.constant->integer, input.constant->integer}
                                   : IntegerRange::Of(*GivenType(input));
    needed = {std::min(needed.least, range.least), std::max(needed.most, range.most)};
  }
  const auto holds = [&](const TypePointer& type) {
    const IntegerRange range = IntegerRange::Of(*type);
    return range.least <= needed.least && needed.most <= range.most;
  };
  for (const Operand& input : inputs) {
    if (!is_literal(input) && holds(GivenType(input))) return GivenType(input);
  }
  if (std::ranges::none_of(inputs, is_literal)) {
    for (const TypePointer& type : {arrow::int16(), arrow::int32()}) {
      if (holds(type)) return type;
    }
  }
  if (holds(arrow::int64())) return arrow::int64();
  return holds(arrow::uint64()) ? arrow::uint64() : nullptr;
}

Result<TypePointer> CommonNumberType(Operand a, Operand b) {
  Unify(Op::kAdd, a, b);
  if (a.type->Equals(*b.type)) return a.type;
  const arrow::DecimalType& x = AsDecimalType(*a.type);
  const arrow::DecimalType& y = AsDecimalType(*b.type);
  const int32_t scale = std::max(x.scale(), y.scale());
  return arrow::Decimal256Type::Make(
      std::max(x.precision() - x.scale(), y.precision() - y.scale()) + scale, scale);
}

// Of two lists, the one of higher rank gives its type to the other.
int ListRank(const Operand& list) {
  const arrow::Type::type element = ElementTypeOf(*list.type)->id();
  if (element == arrow::Type::NA) return 0;
  return (list.expression.literal() == nullptr ? 3 : 1) + (arrow::is_floating(element) ? 1 : 0);
}

// Of two Plain operands. Null if they have none.
Result<TypePointer> CommonTypeOf(const Operand& a, const Operand& b) {
  const arrow::Type::type x = a.type->id();
  const arrow::Type::type y = b.type->id();
  if (a.type->Equals(*b.type)) return a.type;
  if (IsNumeric(a) && IsNumeric(b)) return CommonNumberType(a, b);
  if (arrow::is_string(x) && arrow::is_string(y)) return arrow::large_utf8();
  if (arrow::is_base_binary_like(x) && arrow::is_base_binary_like(y)) return arrow::large_binary();
  if (ElementTypeOf(*a.type) != nullptr && ElementTypeOf(*b.type) != nullptr) {
    return ListRank(a) >= ListRank(b) ? a.type : b.type;
  }
  if ((arrow::is_time(x) && arrow::is_time(y)) ||
      (x == arrow::Type::DURATION && y == arrow::Type::DURATION)) {
    return NanosPerUnit(*a.type) <= NanosPerUnit(*b.type) ? a.type : b.type;
  }
  if (arrow::is_date(x) && arrow::is_date(y)) return arrow::date64();
  if (!IsMoment(*a.type) || !IsMoment(*b.type)) return nullptr;
  const bool a_is_finer = NanosPerUnit(*a.type) <= NanosPerUnit(*b.type);
  const TypePointer& finer = a_is_finer ? a.type : b.type;
  const auto unit = finer->id() == arrow::Type::TIMESTAMP
                        ? static_cast<const arrow::TimestampType&>(*finer).unit()
                        : arrow::TimeUnit::MILLI;
  const std::string_view zone = ZoneOf(*a.type);
  if (zone.empty() != ZoneOf(*b.type).empty()) return nullptr;
  return arrow::timestamp(unit, std::string(zone));
}

// Dates and times get their result_type, and constants are read as the first operand's kind of
// time.
Status AlignTimes(std::vector<Operand>& operands, const Operand& first) {
  for (Operand& operand : operands) {
    if (operand.constant != nullptr && operand.constant->kind == Constant::Kind::kText) {
      if (!arrow::is_temporal(first.type->id())) continue;
      const auto parse = arrow::is_time(first.type->id()) ? ParseTime : ParseTimestamp;
      ARROW_ASSIGN_OR_RAISE(const Constant time, parse(operand.constant->text));
      ARROW_ASSIGN_OR_RAISE(operand, ToScalar(time).Map(Literal));
      if (arrow::is_date(first.type->id()) && time.integer % kNanosPerDay == 0) {
        operand.result_type = first.type;
      }
    }
    if (!IsTimeOperand(operand)) continue;
    // Beside a column of timestamps a constant keeps its coarse unit, so the column's decides.
    if (!IsMoment(*operand.type) || arrow::is_date(first.type->id()) || first.constant != nullptr) {
      ARROW_ASSIGN_OR_RAISE(operand, AsResult(operand));
    }
    Operand model = first;
    ARROW_RETURN_NOT_OK(MatchZones(model, operand));
  }
  return Status::OK();
}

// Loose operands of unlike kinds meet as JSON. The result is given as the kind of the others.
void ToCommonJson(std::vector<Operand>& operands) {
  TypePointer result_type;
  for (const Operand& operand : operands) {
    if (operand.is_null() || (operand.loose && operand.result_type == nullptr)) continue;
    const Operand plain = Plain(operand);
    if (IsJson(*operand.type)) {
      result_type = operand.result_type;
    } else if (IsNumeric(plain)) {
      result_type = arrow::float64();
    } else if (KeyTypeOf(*plain.type) && !IsUuid(*plain.type)) {
      result_type = GivenType(plain);
    }
  }
  for (Operand& operand : operands) {
    operand = AsJson(operand);
    if (!operand.type->Equals(arrow::extension::json())) operand = FollowPath(operand, {}, false);
    operand.result_type = result_type;
  }
}

// A number in JSON becomes a float only if that holds it.
Result<Operand> JsonAsFloat(const Operand& json) {
  return ForEachKind({json}, kEveryJsonKind, [](const auto& typed) {
    if (!arrow::is_decimal(typed[0].type->id())) return CheckedCast(typed[0], arrow::float64());
    return Result<Operand>(Apply(typed, arrow::float64(), [](const auto&) -> Result<arrow::Datum> {
      return InvalidInput("an integer is too large for float64");
    }));
  });
}

Result<Operand> WithCastAdvice(const Operand& operand, const TypePointer& type) {
  const Operand stand_in = Subexpression::StandIns({operand})[0];
  ARROW_ASSIGN_OR_RAISE(const Operand body, IsJson(*operand.type) ? JsonAsFloat(stand_in)
                                                                  : CheckedCast(stand_in, type));
  ARROW_ASSIGN_OR_RAISE(const Subexpression cast, Subexpression::Make(body, {operand}));
  return Apply({operand}, type, [=](const auto& arrays) -> Result<arrow::Datum> {
    const Result<std::shared_ptr<arrow::Array>> values = cast.Evaluate(arrays);
    if (values.ok() || IsNotCausedByValues(values.status())) return values;
    return InvalidInput("a result does not fit ", *type, " (", values.status().message(),
                        "); CAST the expression to a type that holds it");
  });
}

Result<std::shared_ptr<arrow::Scalar>> ElementScalar(const Operand& element,
                                                     const TypePointer& type) {
  if (element.is_null()) return arrow::MakeNullScalar(type);
  if (type->id() == arrow::Type::DOUBLE) return arrow::MakeScalar(ToDouble(*element.constant));
  const arrow::Datum& value = *element.expression.literal();
  if (element.type->Equals(*type)) return value.scalar();
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum cast, cp::Cast(value, type));
  return cast.scalar();
}

// Those that are not NULL. What is no constant comes first, since it decides more.
std::vector<Operand> DecidingOperands(std::vector<Operand> operands) {
  std::erase_if(operands, [](const Operand& operand) { return operand.is_null(); });
  std::stable_partition(operands.begin(), operands.end(),
                        [](const Operand& o) { return o.expression.literal() == nullptr; });
  return operands;
}

Status ToCommonArrowType(std::vector<Operand>& operands) {
  std::vector<Operand> given = DecidingOperands(operands);
  if (given.empty()) return Status::OK();
  if (IsTimeOperand(given[0])) {
    ARROW_RETURN_NOT_OK(AlignTimes(operands, given[0]));
    given = DecidingOperands(operands);
  }
  const bool alike = std::ranges::all_of(
      given, [&](const Operand& operand) { return operand.type->Equals(*given[0].type); });
  Operand common = alike ? given[0] : Plain(given[0]);
  for (size_t i = 1; i < given.size() && !alike; ++i) {
    ARROW_ASSIGN_OR_RAISE(const TypePointer type, CommonTypeOf(common, Plain(given[i])));
    if (type == nullptr) {
      return InvalidInput("values of the types ", TypeName(*common.type), " and ",
                          TypeName(*given[i].type), " cannot be mixed; use CAST");
    }
    common.type = type;
  }
  const TypePointer result_type = ResultTypeOf(common, given);
  for (Operand& operand : operands) {
    if (!alike) operand = Plain(std::move(operand));
    if (IsNumeric(operand) && arrow::is_floating(common.type->id())) {
      operand = CastTo(std::move(operand), common.type);
    }
    ARROW_ASSIGN_OR_RAISE(operand, CheckedCast(operand, common.type));
    operand.result_type = result_type;
  }
  return Status::OK();
}

}  // namespace

Status ToCommonType(std::vector<Operand>& operands) {
  const bool loose = std::ranges::any_of(operands, &Operand::loose);
  std::vector<Operand> typed = operands;
  if (std::ranges::none_of(operands, IsJsonValue)) {
    const Status status = ToCommonArrowType(typed);
    if (status.ok() || !loose) {
      operands = std::move(typed);
      for (Operand& operand : operands) operand.loose = loose;
      return status;
    }
  }
  ToCommonJson(operands);
  return Status::OK();
}

std::shared_ptr<arrow::DataType> ResultTypeOf(const Operand& result,
                                              const std::vector<Operand>& inputs) {
  if (!IsNumeric(result) || arrow::is_floating(result.type->id())) return nullptr;
  const auto any = [&](auto test) {
    return std::ranges::any_of(inputs, [&](const Operand& o) { return test(GivenType(o)->id()); });
  };
  if (!any([](auto id) { return !arrow::is_integer(id); })) {
    if (TypePointer type = NarrowestInteger(inputs)) return type;
  }
  if (!arrow::is_decimal(result.type->id())) return nullptr;
  if (!any([](auto id) { return arrow::is_decimal(id); }) &&
      any([](auto id) { return arrow::is_floating(id); })) {
    return arrow::float64();
  }
  constexpr int32_t kMostDigits = arrow::Decimal128Type::kMaxPrecision;
  const arrow::DecimalType& type = AsDecimalType(*result.type);
  if (type.scale() >= kMostDigits || any([](auto id) { return id == arrow::Type::DECIMAL256; })) {
    return nullptr;
  }
  return arrow::decimal128(std::min(type.precision(), kMostDigits), type.scale());
}

Result<Operand> AsResult(const Operand& operand) {
  if (arrow::is_interval(operand.type->id())) return AsDuration(operand);
  const TypePointer type = GivenType(operand);
  if (type->Equals(*operand.type)) return operand;
  if (IsJson(*operand.type) ? type->id() != arrow::Type::DOUBLE : arrow::is_floating(type->id())) {
    return SqlCast(operand, type);
  }
  if (operand.is_null() || IsTimeOperand(operand)) return CheckedCast(operand, type);
  return WithCastAdvice(operand, type);
}

Result<Operand> ListOperand(const Node& list) {
  if (!list.args.empty()) return InvalidInput("pass a list of lists as one parameter");
  if (list.scalar != nullptr && !arrow::is_union(list.scalar->type->field(0)->type()->id())) {
    return Literal(list.scalar);
  }
  std::vector<Operand> elements;
  for (const Constant& value : list.values) {
    ARROW_ASSIGN_OR_RAISE(elements.emplace_back(), ConstantOperand(value));
  }
  std::vector<Operand> alike = elements;
  ARROW_RETURN_NOT_OK(ToCommonType(alike));
  TypePointer type = alike.empty() ? arrow::null() : GivenType(alike[0]);
  // One number with many digits does not make decimals of a vector.
  const auto is_float = [](const Operand& o) { return GivenType(o)->id() == arrow::Type::DOUBLE; };
  if (arrow::is_decimal(type->id()) && std::ranges::any_of(elements, is_float)) {
    type = arrow::float64();
  }
  ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(type));
  for (const Operand& element : elements) {
    ARROW_ASSIGN_OR_RAISE(const auto value, ElementScalar(element, type));
    ARROW_RETURN_NOT_OK(builder->AppendScalar(*value));
  }
  ARROW_ASSIGN_OR_RAISE(const auto values, builder->Finish());
  return Literal(std::make_shared<arrow::ListScalar>(values));
}

}  // namespace pilum
