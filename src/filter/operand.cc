#include "filter/operand.h"

#include <arrow/compute/api_scalar.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>

#include <algorithm>
#include <utility>

namespace pilum {
namespace {

namespace cp = arrow::compute;

constexpr int kUInt64Digits = 20;

// Every conversion here widens, or rounds to a float as SQL does; Arrow's checks would refuse that.
Operand CastTo(Operand operand, const std::shared_ptr<arrow::DataType>& type) {
  if (operand.type->Equals(*type)) return operand;
  if (operand.constant != nullptr && arrow::is_floating(type->id())) {
    operand.expression = cp::literal(ToDouble(*operand.constant));
  }
  return {cp::call("cast", {std::move(operand.expression)}, cp::CastOptions::Unsafe(type)), type};
}

std::shared_ptr<arrow::DataType> WideDecimalFor(const arrow::DataType& type) {
  if (!arrow::is_decimal(type.id())) return arrow::decimal256(kUInt64Digits, 0);
  const auto& decimal = static_cast<const arrow::DecimalType&>(type);
  return arrow::decimal256(decimal.precision(), decimal.scale());
}

bool IsNumeric(const Operand& operand) {
  return arrow::is_numeric(operand.type->id()) || arrow::is_decimal(operand.type->id());
}

// A pattern as a regular expression, and as plain text if that can stand for it.
struct LikePattern {
  std::string regex;
  std::string text;
  bool any_before = false;
  bool any_after = false;
  bool is_text = true;  // it is `text`, with at most a % on each side

  void AddAny() {
    regex += ".*";
    (text.empty() ? any_before : any_after) = true;
  }

  void AddByte(char byte) {
    if (std::string_view("\\.+*?()|[]{}^$").find(byte) != std::string_view::npos) regex += '\\';
    regex += byte;
    text += byte;
    is_text = is_text && !any_after;
  }
};

Result<LikePattern> ReadLikePattern(std::string_view pattern, std::string_view escape) {
  LikePattern like;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (!escape.empty() && pattern.substr(i).starts_with(escape)) {
      i += escape.size();
      if (i == pattern.size()) return InvalidInput("the pattern ends with its escape character");
      like.AddByte(pattern[i]);
    } else if (pattern[i] == '%') {
      like.AddAny();
    } else if (pattern[i] == '_') {
      like.regex += '.';
      like.is_text = false;
    } else {
      like.AddByte(pattern[i]);
    }
  }
  return like;
}

}  // namespace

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
  left = Plain(std::move(left));
  right = Plain(std::move(right));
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

void UnifyElements(Operand& list, Operand& value) {
  const std::shared_ptr<arrow::DataType> stored = list.type->field(0)->type();
  Operand element = {list.expression, stored};  // only its type is used
  Unify(Op::kEqual, element, value);
  if (!element.type->Equals(*stored)) list = CastTo(list, arrow::large_list(element.type));
}

// Arrow's match_like has a fixed escape character, and misreads one that is itself escaped.
Result<cp::Expression> MatchLike(cp::Expression text, std::string_view pattern,
                                 std::string_view escape, bool ignore_case) {
  const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
  if (std::count_if(escape.begin(), escape.end(), starts_character) > 1) {
    return InvalidInput("ESCAPE takes one character");
  }
  ARROW_ASSIGN_OR_RAISE(const LikePattern like, ReadLikePattern(pattern, escape));
  if (!like.is_text || ignore_case || (!like.any_before && !like.any_after)) {
    return cp::call("match_substring_regex", {std::move(text)},
                    cp::MatchSubstringOptions("(?s)^" + like.regex + "$", ignore_case));
  }
  const char* function = like.any_after ? "starts_with" : "ends_with";
  if (like.any_before && like.any_after) function = "match_substring";
  return cp::call(function, {std::move(text)}, cp::MatchSubstringOptions(like.text));
}

}  // namespace pilum
