#include "filter/binder.h"

#include <arrow/array/array_base.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/compute/exec.h>

#include <utility>

#include "filter/arrow_functions.h"
#include "filter/casts.h"
#include "filter/choice.h"
#include "filter/common_type.h"
#include "filter/conditions.h"
#include "filter/extension_types.h"
#include "filter/functions.h"
#include "filter/json_values.h"
#include "filter/operand.h"
#include "filter/paths.h"
#include "filter/patterns.h"
#include "filter/time_arithmetic.h"

namespace pilum {
namespace {

namespace cp = arrow::compute;

// Pairs the terms up, so that a long chain makes a shallow tree.
cp::Expression JoinTerms(bool all, std::span<const cp::Expression> terms) {
  if (terms.size() == 1) return terms[0];
  const size_t half = terms.size() / 2;
  return cp::call(all ? "and_kleene" : "or_kleene",
                  {JoinTerms(all, terms.first(half)), JoinTerms(all, terms.subspan(half))});
}

class Binder {
 public:
  Binder(const Syntax& syntax, const arrow::Schema& schema, PatternBudget& patterns)
      : syntax_(syntax), schema_(schema), patterns_(patterns) {}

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
    if (IsJsonValue(operand)) return JsonOfKind(operand, JsonAs::kBool).expression;
    const bool loose = operand.loose;
    operand = Plain(std::move(operand));
    if (operand.type->id() == arrow::Type::BOOL) return operand.expression;
    if (loose || operand.is_null()) return Unknown().expression;
    return syntax_.Error(node.offset,
                         "expected a condition, but this has type " + operand.type->ToString());
  }

  Result<Operand> Value(const Node& node) {
    if (node.operand != nullptr) return *node.operand;
    switch (node.op) {
      case Op::kConstant:
        return ConstantValue(node);
      case Op::kList:
        return syntax_.At(node.offset, ListOperand(node));
      case Op::kScalar:
        return Literal(node.scalar);
      case Op::kCase:
      case Op::kCoalesce:
        return Case(node);
      case Op::kColumn: {
        ARROW_ASSIGN_OR_RAISE(const int column, FindField(syntax_, node, schema_.fields()));
        return Column(column);
      }
      case Op::kField:
        return Field(node);
      case Op::kSubscript:
        return Subscript(node);
      case Op::kArrow:
        return node.args.empty() ? Foreign(*node.expression) : ForeignCall(node);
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
        return IsComparison(node.op) ? Comparison(node) : Computed(node);
    }
  }

 private:
  Operand Column(int column) {
    columns_.insert(column);
    return {cp::field_ref(schema_.field(column)->name()), schema_.field(column)->type()};
  }

  Result<Operand> ConstantValue(const Node& node) const {
    ARROW_ASSIGN_OR_RAISE(Operand value, syntax_.At(node.offset, ConstantOperand(node.values[0])));
    if (node.scalar == nullptr || value.is_null()) return value;
    const arrow::Type::type id = node.scalar->type->id();
    if (arrow::is_decimal(id) || arrow::is_temporal(id) || id == arrow::Type::DURATION) {
      value.result_type = node.scalar->type;
    }
    return value;
  }

  // Only a struct that is named outright must have the field.
  Result<Operand> Field(const Node& node) {
    ARROW_ASSIGN_OR_RAISE(const Operand parent, Value(*node.args[0]));
    if (parent.loose || parent.is_null() || IsJson(*parent.type) ||
        parent.type->id() == arrow::Type::MAP) {
      return syntax_.At(node.offset,
                        MemberOf(parent, {.kind = Constant::Kind::kText, .text = node.name},
                                 /*any_case=*/!node.quoted));
    }
    if (parent.type->id() != arrow::Type::STRUCT) {
      return syntax_.Error(node.offset, "a value of type " + parent.type->ToString() +
                                            " has no fields; put a name with a dot in quotes");
    }
    ARROW_ASSIGN_OR_RAISE(const int field, FindField(syntax_, node, parent.type->fields()));
    return StructField(parent, field);
  }

  Result<Operand> Subscript(const Node& node) {
    ARROW_ASSIGN_OR_RAISE(const Operand parent, Value(*node.args[0]));
    const Node& key = *node.args[1];
    if (key.op == Op::kConstant &&
        (parent.type->id() == arrow::Type::MAP || !IsNumber(key.values[0]))) {
      return syntax_.At(node.offset, MemberOf(parent, key.values[0]));
    }
    ARROW_ASSIGN_OR_RAISE(const Operand position, Value(key));
    return syntax_.At(node.offset, ItemOf(parent, position));
  }

  // A function, a cast or arithmetic.
  Result<Operand> Computed(const Node& node) {
    std::vector<Operand> args;
    for (const Node* arg : node.args) {
      ARROW_ASSIGN_OR_RAISE(Operand value, Value(*arg));
      // A function takes a constant that was computed wherever it takes one that is written out.
      if (node.op == Op::kFunction && arg->op == Op::kConstant && !arg->is_null() &&
          (arrow::is_string(value.type->id()) || value.type->id() == arrow::Type::INT64)) {
        value.constant = arg->values.data();
      }
      args.push_back(std::move(value));
    }
    if (node.op == Op::kFunction) {
      return syntax_.At(node.offset, CallSqlFunction(node.name, std::move(args), patterns_));
    }
    if (node.op == Op::kCast || node.op == Op::kTryCast) {
      return syntax_.At(node.offset, SqlCast(args[0], args[1].type, node.op == Op::kTryCast));
    }
    return syntax_.At(node.offset, Calculate(node.op, args));
  }

  Result<Operand> Case(const Node& node) {
    std::set<int> outer = std::exchange(columns_, {});
    std::vector<Operand> conditions, values, inputs;
    for (size_t i = 0; i < node.args.size(); ++i) {
      if (node.op == Op::kCase && i % 2 == 0 && i + 1 < node.args.size()) {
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
    if (const std::string* text = node.text()) return *text;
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

  Result<Operand> Comparison(const Node& node) {
    ARROW_ASSIGN_OR_RAISE(const Operand left, Value(*node.args[0]));
    if (node.args[1]->is_constant()) return CompareWithConstants(syntax_, node, left);
    ARROW_ASSIGN_OR_RAISE(const Operand right, Value(*node.args[1]));
    return syntax_.At(node.offset, CompareOperands(node.op, left, right));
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

  Result<Operand> Like(const Node& node) {
    ARROW_ASSIGN_OR_RAISE(Operand text, Value(*node.args[0]));
    if (node.args[1]->is_null() || text.is_null()) return Unknown();
    text = AsText(text);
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

  Result<Operand> Membership(const Node& node) {
    ARROW_ASSIGN_OR_RAISE(const Operand list, Value(*node.args[0]));
    ARROW_ASSIGN_OR_RAISE(const Operand wanted, node.args[1]->is_constant()
                                                    ? NullOperand(arrow::null())
                                                    : Value(*node.args[1]));
    return ListHolds(syntax_, node, list, wanted);
  }

  const Syntax& syntax_;
  const arrow::Schema& schema_;
  PatternBudget& patterns_;
  std::set<int> columns_;
};

}  // namespace

Result<Computation> MakeComputation(const Node& node, const Syntax& syntax,
                                    const arrow::Schema& schema) {
  ARROW_RETURN_NOT_OK(LoadFunctions());
  PatternBudget patterns;
  Binder binder(syntax, schema, patterns);
  ARROW_ASSIGN_OR_RAISE(Operand value, binder.Value(node));
  return Computation{std::move(value), binder.columns()};
}

Result<Node> FoldConstants(const Node& node, const Syntax& syntax, PatternBudget& patterns) {
  ARROW_RETURN_NOT_OK(LoadFunctions());
  const arrow::Schema no_columns(arrow::FieldVector{});
  ARROW_ASSIGN_OR_RAISE(Operand value, Binder(syntax, no_columns, patterns).Value(node));
  ARROW_ASSIGN_OR_RAISE(const auto bound,
                        syntax.At(node.offset, value.expression.Bind(no_columns)));
  const Result<arrow::Datum> result = cp::ExecuteScalarExpression(bound, cp::ExecBatch({}, 1));
  if (IsNotCausedByValues(result.status())) return result.status();
  if (!result.ok()) return syntax.Error(node.offset, Printable(result.status().message()));
  ARROW_ASSIGN_OR_RAISE(const auto scalar, result->is_scalar()
                                               ? result->scalar()
                                               : result->make_array()->GetScalar(0));
  value.expression = cp::literal(scalar);
  value.constant = nullptr;
  Node folded{
      .op = Op::kScalar, .offset = node.offset, .operand = std::make_shared<Operand>(value)};
  // An interval without months compares as a duration.
  const Result<Operand> plain = AsDuration(value);
  if (!plain.ok() || IsJson(*value.type)) return folded;
  Result<Constant> constant = ToConstant(*plain->expression.literal()->scalar());
  if (!constant.ok()) return folded;
  constant->exact = true;
  folded.op = Op::kConstant;
  folded.values.push_back(std::move(*constant));
  return folded;
}

Result<Condition> MakeCondition(std::span<const Predicate* const> terms, const Syntax& syntax,
                                const arrow::Schema& schema) {
  ARROW_RETURN_NOT_OK(LoadFunctions());
  PatternBudget patterns;
  Binder binder(syntax, schema, patterns);
  std::vector<cp::Expression> expressions;
  for (const Predicate* term : terms) {
    ARROW_ASSIGN_OR_RAISE(expressions.emplace_back(), binder.Lower(*term));
  }
  return Condition{JoinTerms(true, expressions), binder.columns()};
}

Result<cp::Expression> BindToColumns(const cp::Expression& expression, const std::set<int>& columns,
                                     const arrow::Schema& schema, std::vector<std::string>& names) {
  arrow::FieldVector fields;
  for (const int column : columns) {
    fields.push_back(schema.field(column));
    names.push_back(fields.back()->name());
  }
  return expression.Bind(arrow::Schema(std::move(fields)));
}

}  // namespace pilum
