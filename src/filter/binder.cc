#include "filter/binder.h"

#include <arrow/compute/api_scalar.h>

#include <array>
#include <utility>

#include "filter/arrow_functions.h"
#include "filter/choice.h"
#include "filter/common_type.h"
#include "filter/comparison.h"
#include "filter/extension_types.h"
#include "filter/operand.h"
#include "filter/patterns.h"

namespace pilum {
namespace {

namespace cp = arrow::compute;

struct NamedFunction {
  std::string_view name;
  const char* arrow_name;
  bool takes_text = false;  // as a second, constant argument
};

constexpr std::array<NamedFunction, 9> kFunctions = {{{"lower", "utf8_lower"},
                                                      {"upper", "utf8_upper"},
                                                      {"length", "utf8_length"},
                                                      {"array_length", "list_value_length"},
                                                      {"abs", "abs_checked"},
                                                      {"isnan", "is_nan"},
                                                      {"starts_with", "starts_with", true},
                                                      {"ends_with", "ends_with", true},
                                                      {"contains", "match_substring", true}}};

const char* BinaryFunction(Op op) {
  constexpr std::array<const char*, 10> kNames = {
      "add_checked", "subtract_checked", "multiply_checked", "divide",       "remainder", "equal",
      "less",        "less_equal",       "greater",          "greater_equal"};
  return kNames[static_cast<size_t>(op) - static_cast<size_t>(Op::kAdd)];
}

cp::Expression NullOf(const std::shared_ptr<arrow::DataType>& type) {
  return cp::literal(arrow::MakeNullScalar(type));
}

cp::Expression Unknown() { return NullOf(arrow::boolean()); }

Operand Truth(cp::Expression expression) { return {std::move(expression), arrow::boolean()}; }

// Pairs the terms up, so that a long chain makes a shallow tree.
cp::Expression JoinTerms(bool all, std::span<const cp::Expression> terms) {
  if (terms.size() == 1) return terms[0];
  const size_t half = terms.size() / 2;
  return cp::call(all ? "and_kleene" : "or_kleene",
                  {JoinTerms(all, terms.first(half)), JoinTerms(all, terms.subspan(half))});
}

class Binder {
 public:
  Binder(const Syntax& syntax, const arrow::Schema& schema) : syntax_(syntax), schema_(schema) {}

  const std::set<int>& columns() const { return columns_; }

  Result<cp::Expression> Lower(const Predicate& predicate) {
    if (predicate.kind == Predicate::Kind::kKeys) {
      const Operand column = Column(predicate.column);
      return InKeys(column.expression, predicate.keys, *KeyTypeOf(*column.type));
    }
    if (predicate.kind == Predicate::Kind::kOther) {
      ARROW_ASSIGN_OR_RAISE(const cp::Expression test, Boolean(*predicate.node));
      return predicate.negated ? cp::not_(test) : test;
    }
    std::vector<cp::Expression> terms;
    for (const Predicate& term : predicate.terms) {
      ARROW_ASSIGN_OR_RAISE(terms.emplace_back(), Lower(term));
    }
    return JoinTerms(predicate.kind == Predicate::Kind::kAnd, terms);
  }

  Result<cp::Expression> Boolean(const Node& node) {
    ARROW_ASSIGN_OR_RAISE(Operand operand, Value(node));
    if (operand.type->id() == arrow::Type::NA) return Unknown();
    operand = Plain(std::move(operand));
    if (operand.type->id() == arrow::Type::BOOL) return operand.expression;
    return syntax_.Error(node.offset,
                         "expected a condition, but this has type " + operand.type->ToString());
  }

  Result<Operand> Value(const Node& node) {
    switch (node.op) {
      case Op::kConstant:
        return syntax_.At(node.offset, ConstantOperand(node.values[0]));
      case Op::kList:
        return syntax_.At(node.offset, ListOperand(node));
      case Op::kScalar:
        return Literal(node.scalar);
      case Op::kCase:
        return Case(node);
      case Op::kColumn: {
        ARROW_ASSIGN_OR_RAISE(const int column, FindField(syntax_, node, schema_.fields()));
        return Column(column);
      }
      case Op::kField:
        return Field(node);
      case Op::kFunction:
        return Function(node);
      case Op::kArrow:
        return node.args.empty() ? Foreign(*node.expression) : ForeignCall(node);
      case Op::kNegate: {
        ARROW_ASSIGN_OR_RAISE(const Operand operand, Value(*node.args[0]));
        ARROW_ASSIGN_OR_RAISE(Operand result, Call(node, "negate_checked", {Widened(operand)}));
        result.result_type = ResultTypeOf(result, {operand});
        return result;
      }
      case Op::kAnd:
      case Op::kOr:
      case Op::kNot:
      case Op::kIsTrue:
        return Logic(node);
      case Op::kIsNull: {
        ARROW_ASSIGN_OR_RAISE(const Operand operand, Value(*node.args[0]));
        return Truth(cp::is_null(Plain(operand).expression));
      }
      case Op::kLike:
      case Op::kILike:
        return Like(node);
      case Op::kHas:
      case Op::kEqualAny:
        return Membership(node);
      default:
        if (!IsComparison(node.op)) return Arithmetic(node);
        return node.args[1]->is_constant() ? AgainstConstants(node) : AgainstOperand(node);
    }
  }

 private:
  Operand Column(int column) {
    columns_.insert(column);
    return {cp::field_ref(schema_.field(column)->name()), schema_.field(column)->type()};
  }

  Result<Operand> Field(const Node& node) {
    ARROW_ASSIGN_OR_RAISE(const Operand parent, Value(*node.args[0]));
    if (parent.type->id() != arrow::Type::STRUCT) {
      return syntax_.Error(node.offset, "a value of type " + parent.type->ToString() +
                                            " has no fields; put a name with a dot in quotes");
    }
    ARROW_ASSIGN_OR_RAISE(const int field, FindField(syntax_, node, parent.type->fields()));
    return Operand{cp::call("struct_field", {parent.expression}, cp::StructFieldOptions({field})),
                   parent.type->field(field)->type()};
  }

  Result<Operand> Call(const Node& node, const char* function, const std::vector<Operand>& args,
                       std::shared_ptr<cp::FunctionOptions> options = nullptr) {
    return syntax_.At(node.offset, CallArrow(function, args, std::move(options)));
  }

  Result<Operand> Case(const Node& node) {
    std::set<int> outer = std::exchange(columns_, {});
    std::vector<Operand> conditions, values, inputs;
    for (size_t i = 0; i < node.args.size(); ++i) {
      if (i % 2 == 0 && i + 1 < node.args.size()) {
        ARROW_ASSIGN_OR_RAISE(conditions.emplace_back(), Boolean(*node.args[i]).Map(Truth));
      } else {
        ARROW_ASSIGN_OR_RAISE(values.emplace_back(), Value(*node.args[i]));
      }
    }
    std::swap(outer, columns_);
    for (const int column : outer) inputs.push_back(Column(column));
    return syntax_.At(node.offset, Choose(conditions, std::move(values), std::move(inputs)));
  }

  Result<Operand> Foreign(const cp::Expression& expression) {
    for (const arrow::FieldRef& ref : cp::FieldsInExpression(expression)) {
      const arrow::FieldRef& root = ref.IsNested() ? ref.nested_refs()->front() : ref;
      if (!root.IsName()) return syntax_.Error(0, "refer to columns by name, not by position");
      ARROW_RETURN_NOT_OK(Value(Node{.op = Op::kColumn, .name = *root.name(), .quoted = true}));
    }
    return Typed(expression);
  }

  Result<Operand> ForeignCall(const Node& node) {
    const cp::Expression::Call& call = *node.expression->call();
    if (call.options) ARROW_RETURN_NOT_OK(At(node, patterns_.Add(*call.options)));
    std::vector<cp::Expression> arguments;
    for (const Node* arg : node.args) {
      ARROW_ASSIGN_OR_RAISE(const Operand operand, Value(*arg));
      arguments.push_back((IsJson(*operand.type) ? Plain(operand) : operand).expression);
    }
    ARROW_ASSIGN_OR_RAISE(Operand result,
                          Typed(cp::call(call.function_name, arguments, call.options)));
    if (call.function_name != "match_like" || !call.options ||
        std::string_view(call.options->type_name()) != cp::MatchSubstringOptions::kTypeName) {
      return result;
    }
    // Arrow would use a regular expression, which is slow for a long pattern.
    ARROW_ASSIGN_OR_RAISE(const Operand text, Typed(arguments[0]).Map(Plain));
    if (!arrow::is_string(text.type->id())) return result;
    const auto& like = static_cast<const cp::MatchSubstringOptions&>(*call.options);
    return Truth(MatchLike(text.expression, like.pattern, "\\", like.ignore_case)
                     .ValueOr(result.expression));
  }

  Result<Operand> Typed(const cp::Expression& expression) const {
    ARROW_ASSIGN_OR_RAISE(const cp::Expression bound, syntax_.At(0, expression.Bind(schema_)));
    if (!bound.IsScalarExpression()) {
      return syntax_.Error(0, "it must compute one value from each row");
    }
    return Operand{expression, bound.type()->GetSharedPtr()};
  }

  Result<std::string> Text(const Node& node) const {
    if (node.op == Op::kConstant && node.values[0].kind == Constant::Kind::kText) {
      return node.values[0].text;
    }
    return syntax_.Error(node.offset,
                         "expected a string in single quotes, or a parameter with one");
  }

  Result<std::string> Pattern(const Node& node) {
    ARROW_ASSIGN_OR_RAISE(std::string pattern, Text(node));
    ARROW_RETURN_NOT_OK(At(node, patterns_.Add(pattern)));
    return pattern;
  }

  Status At(const Node& node, const Status& status) const {
    return status.ok() ? status : syntax_.Error(node.offset, status.message());
  }

  Result<Operand> Function(const Node& node) {
    for (const NamedFunction& function : kFunctions) {
      if (!EqualsIgnoringCase(function.name, node.name)) continue;
      if (node.args.size() != (function.takes_text ? 2 : 1)) {
        return syntax_.Error(
            node.offset,
            node.name + (function.takes_text ? " takes two arguments" : " takes one argument"));
      }
      ARROW_ASSIGN_OR_RAISE(const Operand operand, Value(*node.args[0]).Map(Widened));
      if (!function.takes_text) return Call(node, function.arrow_name, {operand});
      ARROW_ASSIGN_OR_RAISE(const std::string text, Pattern(*node.args[1]));
      return Call(node, function.arrow_name, {operand},
                  std::make_shared<cp::MatchSubstringOptions>(text));
    }
    return syntax_.Error(node.offset, "there is no function " + Excerpt(node.name));
  }

  Result<Operand> Arithmetic(const Node& node) {
    ARROW_ASSIGN_OR_RAISE(Operand left, Value(*node.args[0]));
    ARROW_ASSIGN_OR_RAISE(Operand right, Value(*node.args[1]));
    const bool may_be_zero =
        right.constant == nullptr || (IsNumber(*right.constant) && ToDouble(*right.constant) == 0);
    const std::vector<Operand> given = {left, right};
    Unify(node.op, left, right);
    if (node.op == Op::kRemainder && may_be_zero && right.type->id() != arrow::Type::NA) {
      // An error here would make `b != 0 AND a % b = 1` fail.
      right.expression = cp::call("if_else", {cp::equal(right.expression, cp::literal(int8_t{0})),
                                              NullOf(right.type), right.expression});
    }
    ARROW_ASSIGN_OR_RAISE(Operand result, Call(node, BinaryFunction(node.op), {left, right}));
    result.result_type = ResultTypeOf(result, given);
    return result;
  }

  Status CheckComparable(const Node& node, const arrow::DataType& a,
                         const arrow::DataType& b) const {
    if (ValueOrder::Make(a, b)) return Status::OK();
    return syntax_.Error(node.offset, Concat("cannot compare values of the types ", TypeName(a),
                                             " and ", TypeName(b)));
  }

  Result<Operand> AgainstOperand(const Node& node) {
    ARROW_ASSIGN_OR_RAISE(Operand left, Value(*node.args[0]).Map(Plain));
    ARROW_ASSIGN_OR_RAISE(Operand right, Value(*node.args[1]).Map(Plain));
    if (left.type->id() == arrow::Type::NA || right.type->id() == arrow::Type::NA) {
      return Truth(Unknown());
    }
    if (ArrowComparesExactly(*left.type, *right.type)) {
      Unify(node.op, left, right);
      return Call(node, BinaryFunction(node.op), {left, right});
    }
    ARROW_RETURN_NOT_OK(CheckComparable(node, *left.type, *right.type));
    return Truth(cp::call(BinaryFunction(node.op),
                          {OrderByValue(left.expression, right.expression), cp::literal(0.0F)}));
  }

  Result<Operand> AgainstConstants(const Node& node) {
    ARROW_ASSIGN_OR_RAISE(const Operand subject, Value(*node.args[0]));
    ARROW_ASSIGN_OR_RAISE(
        ComparisonKeys found,
        KeysSatisfying(syntax_, *node.args[0], *subject.type, node.op, *node.args[1]));
    const cp::Expression test =
        InKeys(subject.expression, std::move(found.keys), *KeyTypeOf(*subject.type));
    return Truth(found.has_null ? cp::or_(test, Unknown()) : test);
  }

  Result<Operand> Logic(const Node& node) {
    std::vector<cp::Expression> terms;
    for (const Node* arg : node.args) {
      ARROW_ASSIGN_OR_RAISE(terms.emplace_back(), Boolean(*arg));
    }
    if (node.op == Op::kNot) return Truth(cp::not_(terms[0]));
    if (node.op == Op::kIsTrue) return Truth(cp::call("coalesce", {terms[0], cp::literal(false)}));
    return Truth(JoinTerms(node.op == Op::kAnd, terms));
  }

  static bool IsNullConstant(const Node& node) {
    return node.op == Op::kConstant && node.values[0].kind == Constant::Kind::kNull;
  }

  Result<Operand> Like(const Node& node) {
    ARROW_ASSIGN_OR_RAISE(Operand text, Value(*node.args[0]));
    if (IsNullConstant(*node.args[1]) || text.type->id() == arrow::Type::NA) {
      return Truth(Unknown());
    }
    text = Plain(std::move(text));
    if (!arrow::is_string(text.type->id())) {
      return syntax_.Error(node.offset, "LIKE needs a string, not " + TypeName(*text.type));
    }
    ARROW_ASSIGN_OR_RAISE(const std::string pattern, Pattern(*node.args[1]));
    ARROW_ASSIGN_OR_RAISE(const std::string escape,
                          node.args.size() > 2 ? Text(*node.args[2]) : std::string());
    return syntax_
        .At(node.args[1]->offset,
            MatchLike(text.expression, pattern, escape, node.op == Op::kILike))
        .Map(Truth);
  }

  // Whether `list` holds `wanted`, overlooking null elements.
  Result<Operand> Holds(const Node& node, const Operand& list, const Node& wanted) {
    if (IsNullConstant(wanted)) return Truth(Unknown());
    const arrow::DataType& element = *ElementTypeOf(*list.type);
    if (!wanted.is_constant()) {
      ARROW_ASSIGN_OR_RAISE(const Operand value, Value(wanted));
      if (value.type->id() == arrow::Type::NA) return Truth(Unknown());
      if (!KeyTypeOf(element) && element.Equals(*value.type)) {  // such as two structs
        ARROW_ASSIGN_OR_RAISE(const Operand found, Call(node, "list_contains", {list, value}));
        return Truth(
            cp::call("if_else", {cp::is_valid(value.expression), found.expression, Unknown()}));
      }
      ARROW_RETURN_NOT_OK(CheckComparable(node, element, *value.type));
      return Truth(HoldsValue(list.expression, value.expression));
    }
    ARROW_ASSIGN_OR_RAISE(ComparisonKeys found,
                          KeysSatisfying(syntax_, node, element, Op::kIn, wanted));
    return Truth(InKeys(list.expression, std::move(found.keys), *KeyTypeOf(element)));
  }

  Result<Operand> Membership(const Node& node) {
    ARROW_ASSIGN_OR_RAISE(const Operand list, Value(*node.args[0]));
    if (list.type->id() == arrow::Type::NA) return Truth(Unknown());
    if (ElementTypeOf(*list.type) == nullptr) {
      return syntax_.Error(node.args[0]->offset,
                           "expected a list, but this has type " + list.type->ToString());
    }
    const Node& wanted = *node.args[1];
    ARROW_ASSIGN_OR_RAISE(Operand holds, Holds(node, list, wanted));
    if (node.op == Op::kEqualAny) {  // a null element leaves a miss unknown
      const cp::Expression has_null =
          cp::call("list_contains", {list.expression, NullOf(list.type->field(0)->type())});
      holds = Truth(cp::or_(holds.expression, cp::and_(has_null, Unknown())));
    }
    if (wanted.is_constant() && !IsNullConstant(wanted)) return holds;
    // An empty list holds nothing, not even an unknown value.
    const cp::Expression length = cp::call("list_value_length", {list.expression});
    return Truth(cp::and_(cp::greater(length, cp::literal(0)), holds.expression));
  }

  const Syntax& syntax_;
  const arrow::Schema& schema_;
  std::set<int> columns_;
  PatternBudget patterns_;
};

}  // namespace

Result<Computation> MakeComputation(const Node& node, const Syntax& syntax,
                                    const arrow::Schema& schema) {
  ARROW_RETURN_NOT_OK(LoadFunctions());
  Binder binder(syntax, schema);
  ARROW_ASSIGN_OR_RAISE(Operand value, binder.Value(node));
  return Computation{std::move(value), binder.columns()};
}

Result<Condition> MakeCondition(std::span<const Predicate* const> terms, const Syntax& syntax,
                                const arrow::Schema& schema) {
  ARROW_RETURN_NOT_OK(LoadFunctions());
  Binder binder(syntax, schema);
  std::vector<cp::Expression> expressions;
  for (const Predicate* term : terms) {
    ARROW_ASSIGN_OR_RAISE(expressions.emplace_back(), binder.Lower(*term));
  }
  return Condition{JoinTerms(true, expressions), binder.columns()};
}

}  // namespace pilum
