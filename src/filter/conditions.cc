#include "filter/conditions.h"

#include <arrow/array/array_primitive.h>
#include <arrow/compute/api_scalar.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "filter/comparison.h"
#include "filter/extension_types.h"
#include "filter/json_spelling.h"
#include "filter/json_values.h"
#include "filter/paths.h"
#include "filter/row_functions.h"
#include "filter/temporal.h"

namespace pilum {
namespace {

namespace cp = arrow::compute;

Operand OrUnknown(const Operand& test) {
  return test.is_null() ? Unknown() : Truth(test.expression);
}

Status CheckComparable(const arrow::DataType& a, const arrow::DataType& b) {
  if (ValueOrder::Make(a, b)) return Status::OK();
  return InvalidInput("cannot compare values of the types ", TypeName(a), " and ", TypeName(b));
}

Result<Operand> CompareTyped(Op op, Operand left, Operand right) {
  constexpr std::array<const char*, 5> kNames = {"equal", "less", "less_equal", "greater",
                                                 "greater_equal"};
  const char* name = kNames[static_cast<size_t>(op) - static_cast<size_t>(Op::kEqual)];
  left = Plain(std::move(left));
  right = Plain(std::move(right));
  if (left.is_null() || right.is_null()) return Unknown();
  if (ArrowComparesExactly(*left.type, *right.type)) {
    Unify(op, left, right);
    return CallArrow(name, {left, right});
  }
  ARROW_RETURN_NOT_OK(CheckComparable(*left.type, *right.type));
  return Truth(
      cp::call(name, {OrderByValue(left.expression, right.expression), cp::literal(0.0F)}));
}

Result<Operand> AmongKeys(const Syntax& syntax, const Node& name, const Operand& subject, Op op,
                          const Node& constants) {
  ARROW_ASSIGN_OR_RAISE(ComparisonKeys found,
                        KeysSatisfying(syntax, name, *subject.type, op, constants));
  const cp::Expression test =
      InKeys(subject.expression, std::move(found.keys), *KeyTypeOf(*subject.type));
  return Truth(found.has_null ? cp::or_(test, Unknown().expression) : test);
}

Result<Operand> AmongKeysOfItsKind(const Syntax& syntax, const Node& name, const Operand& subject,
                                   Op op, const Node& constants) {
  const auto compare = [&](const std::vector<Operand>& typed) -> Result<Operand> {
    if (!KeyTypeOf(*typed[0].type) || typed[0].is_null()) return Unknown();
    const Node comparable{.op = constants.op,
                          .offset = constants.offset,
                          .values = ComparableConstants(constants.values, *typed[0].type)};
    return AmongKeys(syntax, name, typed[0], op, comparable);
  };
  if (!IsJson(*subject.type)) return compare({subject});
  if (constants.values.empty()) return AmongKeys(syntax, name, subject, op, constants);
  return ForEachKind({subject}, KindsOfConstants(constants.values), compare).Map(OrUnknown);
}

Result<Operand> LooselyAmongKeys(const Syntax& syntax, const Node& name, const Operand& subject,
                                 Op op, const Node& constants) {
  if (constants.op == Op::kList && op != Op::kIn) {
    return AmongKeys(syntax, name, subject, op, constants);  // for its refusal
  }
  Node spelled{.op = constants.op, .offset = constants.offset};
  const std::optional<KeyType> key = KeyTypeOf(*subject.type);
  bool spells_a_value = false;
  for (const Constant& constant : constants.values) {
    if (constant.kind == Constant::Kind::kDuration && IsJson(*subject.type)) {
      return syntax.Error(constants.offset,
                          "JSON has no durations; to subtract times in it, CAST them to timestamp");
    }
    if (!key || key->kind != KeyType::Kind::kText) continue;
    spelled.values.push_back(ValueSpelledBy(constant));
    spells_a_value = spells_a_value || spelled.values.back().kind != Constant::Kind::kNull;
  }
  if (!spells_a_value) return AmongKeysOfItsKind(syntax, name, subject, op, constants);
  // A struct's times and UUIDs are strings once it is JSON, and must compare as they did before.
  return Subexpression::Share({subject}, [&](const auto& shared) -> Result<Operand> {
    ARROW_ASSIGN_OR_RAISE(
        const Operand by_value,
        AmongKeysOfItsKind(syntax, name, WrittenValues(AsJson(shared[0])), op, spelled));
    ARROW_ASSIGN_OR_RAISE(const Operand by_text,
                          AmongKeysOfItsKind(syntax, name, shared[0], op, constants));
    return Truth(cp::call("coalesce", {by_value.expression, by_text.expression}));
  });
}

// Whether `test` of an element and the row's wanted value is true for any element of the list.
struct AnyElement {
  Subexpression test;
  bool unknown_counts;  // a miss is unknown if a test is
  bool wanted_counts;   // or if the wanted value is null

  Result<arrow::Datum> operator()(const arrow::ArrayVector& arrays) const {
    const arrow::ArraySpan lists(*arrays[0]->data());
    std::vector<int64_t> positions, rows;
    for (int64_t row = 0; row < lists.length; ++row) {
      if (lists.IsNull(row)) continue;
      for (auto [i, end] = ElementsOf(lists, row); i < end; ++i) positions.push_back(i);
      rows.resize(positions.size(), row);
    }
    ARROW_ASSIGN_OR_RAISE(auto elements, TakeOrNull(*lists.child_data[0].ToArray(), positions));
    ARROW_ASSIGN_OR_RAISE(auto wanted, TakeOrNull(*arrays[1], rows));
    ARROW_ASSIGN_OR_RAISE(const auto tested, test.Evaluate({elements, wanted}));
    const auto& truth = static_cast<const arrow::BooleanArray&>(*tested);
    arrow::BooleanBuilder out;
    for (int64_t row = 0, i = 0; row < lists.length; ++row) {
      bool found = false;
      bool unknown = lists.IsNull(row);
      for (; i < truth.length() && rows[i] == row; ++i) {
        found = found || truth[i].value_or(false);
        unknown =
            unknown || (unknown_counts && truth.IsNull(i)) || (wanted_counts && wanted->IsNull(i));
      }
      ARROW_RETURN_NOT_OK(found || !unknown ? out.Append(found) : out.AppendNull());
    }
    return out.Finish();
  }
};

Result<Operand> LooseListHolds(const Syntax& syntax, const Node& node, const Operand& list,
                               const Operand& wanted) {
  const Node& given = *node.args[1];
  Operand element = NullOperand(list.type->field(0)->type());
  element.loose = list.loose;
  const std::vector<Operand> inputs = {element, wanted};
  const std::vector<Operand> pair = Subexpression::StandIns(inputs);
  ARROW_ASSIGN_OR_RAISE(
      const Operand test,
      given.is_constant() ? LooselyAmongKeys(syntax, node, pair[0], Op::kIn, given)
                          : syntax.At(node.offset, CompareOperands(Op::kEqual, pair[0], pair[1])));
  ARROW_ASSIGN_OR_RAISE(Subexpression bound, Subexpression::Make(test, inputs));
  return Apply({list, wanted}, arrow::boolean(),
               AnyElement{std::move(bound), node.op == Op::kEqualAny,
                          !given.is_constant() || given.is_null()});
}

// Overlooks null elements.
Result<Operand> HoldsOperand(const Operand& list, const Operand& value) {
  if (value.is_null()) return Unknown();
  const arrow::DataType& element = *ElementTypeOf(*list.type);
  if (!KeyTypeOf(element) && element.Equals(*value.type)) {  // such as two structs
    ARROW_ASSIGN_OR_RAISE(const Operand found, CallArrow("list_contains", {list, value}));
    return Truth(cp::call(
        "if_else", {cp::is_valid(value.expression), found.expression, Unknown().expression}));
  }
  ARROW_RETURN_NOT_OK(CheckComparable(element, *value.type));
  return Truth(HoldsValue(list.expression, value.expression));
}

}  // namespace

std::vector<Constant> ComparableConstants(std::vector<Constant> constants,
                                          const arrow::DataType& type) {
  const std::optional<KeyType> key = KeyTypeOf(type);
  for (Constant& constant : constants) {
    if (key && key->kind == KeyType::Kind::kText && constant.kind == Constant::Kind::kUuid) {
      constant = {.kind = Constant::Kind::kText, .text = FormatUuid(constant.text)};
    }
    if (!key || !AreComparable(constant, *key) || !KeyEqualTo(constant, *key).ok()) constant = {};
  }
  return constants;
}

std::vector<JsonAs> KindsOfConstants(const std::vector<Constant>& constants) {
  std::vector<JsonAs> kinds;
  const bool zoned = std::ranges::any_of(constants, &Constant::zoned);
  Constant::Kind last = Constant::Kind::kNull;
  for (const Constant& constant : constants) {
    if (std::exchange(last, constant.kind) == constant.kind) continue;
    const auto scalar = ToScalar(constant.kind == Constant::Kind::kTimestamp
                                     ? Constant{.kind = constant.kind, .zoned = zoned}
                                     : constant);
    if (!scalar.ok()) continue;
    for (const JsonAs kind : KindsComparableWith(*(*scalar)->type)) {
      if (std::ranges::find(kinds, kind) == kinds.end()) kinds.push_back(kind);
    }
  }
  return kinds;
}

Constant ValueSpelledBy(const Constant& constant) {
  if (constant.kind == Constant::Kind::kBytes && constant.text.size() == kUuidBytes) {
    return {.kind = Constant::Kind::kUuid, .text = constant.text};
  }
  if (constant.kind != Constant::Kind::kText || constant.only_text) return {};
  if (const auto uuid = ParseUuid(constant.text)) {
    return {.kind = Constant::Kind::kUuid, .text = *uuid};
  }
  if (!constant.text.empty() && (constant.text[0] < '0' || constant.text[0] > '9')) return {};
  return ParseTimestamp(constant.text).ValueOrElse([&] {
    return ParseTime(constant.text).ValueOr(Constant{});
  });
}

Result<Operand> CompareOperands(Op op, const Operand& left, const Operand& right) {
  if (!left.loose && !right.loose) return CompareTyped(op, left, right);
  const auto compare = [op](const std::vector<Operand>& typed) -> Result<Operand> {
    if (!ValueOrder::Make(*typed[0].type, *typed[1].type)) return NullOperand(arrow::null());
    return CompareTyped(op, typed[0], typed[1]);
  };
  const Operand& other = IsJson(*left.type) ? right : left;
  return ForEachKind({left, right}, KindsComparableWith(*other.type), compare).Map(OrUnknown);
}

Result<Operand> CompareWithConstants(const Syntax& syntax, const Node& node,
                                     const Operand& subject) {
  const Node& name = *node.args[0];
  const Node& constants = *node.args[1];
  // A struct's JSON field is text to a string, as a JSON column is.
  const auto is_text = [](const Constant& constant) {
    return constant.kind == Constant::Kind::kText || constant.kind == Constant::Kind::kBytes;
  };
  const bool loose = subject.loose || (name.op == Op::kField && IsJson(*subject.type) &&
                                       std::ranges::none_of(constants.values, is_text));
  return (loose ? LooselyAmongKeys : AmongKeys)(syntax, name, subject, node.op, constants);
}

Result<Operand> ListHolds(const Syntax& syntax, const Node& node, const Operand& given,
                          const Operand& wanted) {
  const Operand list = AsList(given);
  if (list.is_null()) return Unknown();
  const arrow::DataType* element = ElementTypeOf(*list.type);
  if (element == nullptr) {
    return syntax.Error(node.args[0]->offset,
                        "expected a list, but this has type " + list.type->ToString());
  }
  if (list.loose || wanted.loose) return LooseListHolds(syntax, node, list, wanted);
  const bool has_constants = node.args[1]->is_constant() && !node.args[1]->is_null();
  cp::Expression holds;
  if (has_constants) {
    ARROW_ASSIGN_OR_RAISE(ComparisonKeys found,
                          KeysSatisfying(syntax, node, *element, Op::kIn, *node.args[1]));
    holds = InKeys(list.expression, std::move(found.keys), *KeyTypeOf(*element));
  } else {
    ARROW_ASSIGN_OR_RAISE(const Operand found, syntax.At(node.offset, HoldsOperand(list, wanted)));
    holds = found.expression;
  }
  if (node.op == Op::kEqualAny) {  // a null element leaves a miss unknown
    const cp::Expression has_null = cp::call(
        "list_contains", {list.expression, NullOperand(list.type->field(0)->type()).expression});
    holds = cp::or_(holds, cp::and_(has_null, Unknown().expression));
  }
  if (has_constants) return Truth(holds);
  // An empty list holds nothing, not even an unknown value.
  const cp::Expression length = cp::call("list_value_length", {list.expression});
  return Truth(cp::and_(cp::greater(length, cp::literal(0)), holds));
}

}  // namespace pilum
