#include "filter/parser.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>

#include "filter/lexer.h"
#include "filter/parameters.h"
#include "filter/temporal.h"

namespace pilum {
namespace {

using Parsed = Result<const Node*>;
using Spelling = std::pair<std::string_view, Op>;

constexpr std::array<Spelling, 6> kComparisons = {{{"=", Op::kEqual},
                                                   {"==", Op::kEqual},
                                                   {"<", Op::kLess},
                                                   {"<=", Op::kLessEqual},
                                                   {">", Op::kGreater},
                                                   {">=", Op::kGreaterEqual}}};
constexpr std::array<Spelling, 2> kSums = {{{"+", Op::kAdd}, {"-", Op::kSubtract}}};
constexpr std::array<Spelling, 3> kProducts = {
    {{"*", Op::kMultiply}, {"/", Op::kDivide}, {"%", Op::kRemainder}}};
constexpr std::array<Spelling, 2> kLikes = {{{"like", Op::kLike}, {"ilike", Op::kILike}}};
constexpr std::array<std::string_view, 8> kReserved = {"and", "or",   "not",   "in",
                                                       "is",  "like", "ilike", "between"};

// Recursive descent, with one method for each level of precedence, loosest first.
class Parser {
 public:
  Parser(const Filter& filter, Syntax& syntax)
      : syntax_(syntax), parameters_(filter), token_(ReadToken(syntax.sql(), 0)) {}

  Parsed Whole() {
    ARROW_ASSIGN_OR_RAISE(const Node* root, Disjunction());
    if (token_.kind != Token::Kind::kEnd)
      return Expected(Concat("an operator or the end of the ", syntax_.noun()));
    ARROW_RETURN_NOT_OK(parameters_.CheckAllUsed(syntax_.noun()));
    return root;
  }

 private:
  using Rule = Parsed (Parser::*)();

  Token Advance() {
    return std::exchange(token_, ReadToken(syntax_.sql(), token_.offset + token_.text.size()));
  }

  bool At(std::string_view text) const {
    return token_.text.size() == text.size() &&
           (token_.kind == Token::Kind::kWord || token_.kind == Token::Kind::kSymbol) &&
           EqualsIgnoringCase(token_.text, text);
  }

  bool Accept(std::string_view text) {
    if (!At(text)) return false;
    Advance();
    return true;
  }

  std::optional<Op> AcceptOneOf(std::span<const Spelling> spellings) {
    for (const Spelling& spelling : spellings) {
      if (Accept(spelling.first)) return spelling.second;
    }
    return std::nullopt;
  }

  Status Expected(std::string_view what) const {
    if (token_.kind == Token::Kind::kInvalid) return syntax_.Error(token_.offset, token_.text);
    return syntax_.Error(token_.offset, Concat("expected ", what));
  }

  Status Expect(std::string_view text) { return Accept(text) ? Status::OK() : Expected(text); }

  // Every cycle of the grammar passes through here.
  Parsed Nested(Rule rule) {
    if (++depth_ > kMaxFilterDepth) return syntax_.TooDeep(token_.offset);
    Parsed node = (this->*rule)();
    --depth_;
    return node;
  }

  Parsed NegateIf(bool negate, Parsed node) {
    if (!negate || !node.ok()) return node;
    return syntax_.Add(Op::kNot, (*node)->offset, {*node});
  }

  Parsed Chain(std::string_view keyword, Op op, Rule rule) {
    Parsed first = (this->*rule)();
    if (!first.ok() || !At(keyword)) return first;
    const size_t offset = token_.offset;
    std::vector<const Node*> args = {*first};
    while (Accept(keyword)) {
      ARROW_ASSIGN_OR_RAISE(args.emplace_back(), (this->*rule)());
    }
    return syntax_.Add(op, offset, std::move(args));
  }

  Parsed Disjunction() { return Chain("or", Op::kOr, &Parser::Conjunction); }
  Parsed Conjunction() { return Chain("and", Op::kAnd, &Parser::Negation); }
  Parsed Negation() { return Accept("not") ? NegateIf(true, Nested(&Parser::Negation)) : Is(); }

  Parsed Is() {
    Parsed node = Test();
    while (node.ok() && At("is")) {
      const size_t offset = Advance().offset;
      const bool negate = Accept("not");
      if (!At("null") && !At("true") && !At("false")) return Expected("NULL, TRUE or FALSE");
      ARROW_ASSIGN_OR_RAISE(const Node* operand, NegateIf(At("false"), node));
      node =
          NegateIf(negate, syntax_.Add(At("null") ? Op::kIsNull : Op::kIsTrue, offset, {operand}));
      Advance();
    }
    return node;
  }

  Parsed Test() {
    ARROW_ASSIGN_OR_RAISE(const Node* left, Sum());
    const size_t offset = token_.offset;
    if (const auto op = AcceptOneOf(kComparisons)) return Comparison(*op, offset, left, true);
    if (Accept("!=") || Accept("<>")) {
      return NegateIf(true, Comparison(Op::kEqual, offset, left, false));
    }
    const bool negate = Accept("not");
    if (Accept("in")) return NegateIf(negate, In(offset, left));
    if (Accept("between")) return NegateIf(negate, Between(offset, left));
    if (const auto op = AcceptOneOf(kLikes)) return NegateIf(negate, Like(*op, offset, left));
    if (negate) return Expected("IN, BETWEEN, LIKE or ILIKE");
    return left;
  }

  Parsed Comparison(Op op, size_t offset, const Node* left, bool allow_any) {
    ARROW_ASSIGN_OR_RAISE(const Node* right, Sum());
    if (right->op != Op::kFunction || !EqualsIgnoringCase(right->name, "any")) {
      return syntax_.Add(op, offset, {left, right});
    }
    if (op != Op::kEqual || !allow_any || right->args.size() != 1) {
      return syntax_.Error(right->offset, "ANY is written as value = ANY(list)");
    }
    const Node* list = right->args[0];
    if (list->op == Op::kList) return syntax_.Add(Op::kIn, offset, {left, list});
    return syntax_.Add(Op::kEqualAny, offset, {list, left});
  }

  Parsed In(size_t offset, const Node* left) {
    std::vector<const Node*> items;
    if (Accept("(")) {
      ARROW_ASSIGN_OR_RAISE(items, Items(")"));
    } else if (token_.kind == Token::Kind::kParameter || At("[")) {
      ARROW_ASSIGN_OR_RAISE(items.emplace_back(), Primary());
    } else {
      return Expected("a list in parentheses");
    }
    const auto variables = std::stable_partition(
        items.begin(), items.end(), [](const Node* item) { return item->is_constant(); });
    const bool is_list = items.size() == 1 && items[0]->op == Op::kList;
    ARROW_ASSIGN_OR_RAISE(const Node* list,
                          is_list ? Parsed(items[0]) : List(offset, {items.begin(), variables}));
    std::vector<const Node*> options;
    ARROW_ASSIGN_OR_RAISE(options.emplace_back(), syntax_.Add(Op::kIn, offset, {left, list}));
    for (auto item = variables; item != items.end(); ++item) {
      ARROW_ASSIGN_OR_RAISE(options.emplace_back(), syntax_.Add(Op::kEqual, offset, {left, *item}));
    }
    return syntax_.Add(Op::kOr, offset, std::move(options));
  }

  Parsed Between(size_t offset, const Node* left) {
    ARROW_ASSIGN_OR_RAISE(const Node* low, Sum());
    ARROW_RETURN_NOT_OK(Expect("AND"));
    ARROW_ASSIGN_OR_RAISE(const Node* high, Sum());
    ARROW_ASSIGN_OR_RAISE(const Node* above, syntax_.Add(Op::kGreaterEqual, offset, {left, low}));
    ARROW_ASSIGN_OR_RAISE(const Node* below, syntax_.Add(Op::kLessEqual, offset, {left, high}));
    return syntax_.Add(Op::kAnd, offset, {above, below});
  }

  Parsed Like(Op op, size_t offset, const Node* left) {
    std::vector<const Node*> args = {left};
    ARROW_ASSIGN_OR_RAISE(args.emplace_back(), Primary());
    if (Accept("escape")) {
      ARROW_ASSIGN_OR_RAISE(args.emplace_back(), Primary());
    }
    return syntax_.Add(op, offset, std::move(args));
  }

  Parsed LeftToRight(std::span<const Spelling> spellings, Rule rule) {
    Parsed left = (this->*rule)();
    while (left.ok()) {
      const size_t offset = token_.offset;
      const std::optional<Op> op = AcceptOneOf(spellings);
      if (!op) break;
      ARROW_ASSIGN_OR_RAISE(const Node* right, (this->*rule)());
      left = syntax_.Add(*op, offset, {*left, right});
    }
    return left;
  }

  Parsed Sum() { return LeftToRight(kSums, &Parser::Product); }
  Parsed Product() { return LeftToRight(kProducts, &Parser::Signed); }

  Parsed Signed() {
    const size_t offset = token_.offset;
    if (Accept("+")) return Nested(&Parser::Signed);
    if (!Accept("-")) return Primary();
    ARROW_ASSIGN_OR_RAISE(const Node* operand, Nested(&Parser::Signed));
    if (operand->op == Op::kConstant) {
      Constant value = operand->values[0];
      if (Negate(value)) return syntax_.AddConstant(offset, std::move(value));
    }
    return syntax_.Add(Op::kNegate, offset, {operand});
  }

  Parsed Primary() {
    const size_t offset = token_.offset;
    switch (token_.kind) {
      case Token::Kind::kNumber:
        return syntax_.AddConstant(offset, ParseNumber(Advance().text));
      case Token::Kind::kString:
        return syntax_.AddConstant(
            offset, {.kind = Constant::Kind::kText, .text = Unquote(Advance().text)});
      case Token::Kind::kParameter:
        return Parameter(Advance());
      case Token::Kind::kQuotedName:
        return Column(Advance());
      case Token::Kind::kWord:
        return Word();
      default:
        break;
    }
    if (Accept("[")) return BracketedList(offset);
    if (!Accept("(")) return Expected("a column or a value");
    ARROW_ASSIGN_OR_RAISE(const Node* inner, Nested(&Parser::Disjunction));
    ARROW_RETURN_NOT_OK(Expect(")"));
    return inner;
  }

  Parsed Parameter(const Token& token) {
    ARROW_ASSIGN_OR_RAISE(Node node, syntax_.At(token.offset, parameters_.Take(token.text)));
    node.offset = token.offset;
    return syntax_.Add(std::move(node));
  }

  Parsed Word() {
    for (const std::string_view keyword : kReserved) {
      if (At(keyword)) return Expected("a column or a value");
    }
    const Token word = Advance();
    const auto is = [&](std::string_view text) { return EqualsIgnoringCase(word.text, text); };
    if (is("null")) return syntax_.AddConstant(word.offset, {});
    if (is("true") || is("false")) {
      return syntax_.AddConstant(word.offset,
                                 {.kind = Constant::Kind::kBool, .integer = is("true") ? 1 : 0});
    }
    if (token_.kind == Token::Kind::kString &&
        (is("date") || is("time") || is("timestamp") || is("timestamptz"))) {
      return Temporal(is("time") ? ParseTime : ParseTimestamp, is("date"));
    }
    if (is("case") && StartsCase()) return Case(word.offset);
    if (is("array") && Accept("[")) return BracketedList(word.offset);
    return Accept("(") ? Function(word) : Column(word);
  }

  // CASE is not reserved, so a column may have that name.
  bool StartsCase() const {
    if (token_.kind == Token::Kind::kSymbol) return At("(");
    return token_.kind != Token::Kind::kEnd && !At("then") && !At("else") && !At("end") &&
           std::ranges::none_of(kReserved, [&](std::string_view word) { return At(word); });
  }

  Parsed Case(size_t offset) {
    ARROW_ASSIGN_OR_RAISE(const Node* subject,
                          At("when") ? Parsed(nullptr) : Nested(&Parser::Disjunction));
    std::vector<const Node*> args;
    do {
      ARROW_RETURN_NOT_OK(Expect("WHEN"));
      ARROW_ASSIGN_OR_RAISE(const Node* test, Nested(&Parser::Disjunction));
      if (subject != nullptr) {
        ARROW_ASSIGN_OR_RAISE(test, syntax_.Add(Op::kEqual, test->offset, {subject, test}));
      }
      args.push_back(test);
      ARROW_RETURN_NOT_OK(Expect("THEN"));
      ARROW_ASSIGN_OR_RAISE(args.emplace_back(), Nested(&Parser::Disjunction));
    } while (At("when"));
    ARROW_ASSIGN_OR_RAISE(args.emplace_back(), Accept("else") ? Nested(&Parser::Disjunction)
                                                              : syntax_.AddConstant(offset, {}));
    ARROW_RETURN_NOT_OK(Expect("END"));
    return syntax_.Add(Op::kCase, offset, std::move(args));
  }

  Parsed Temporal(Result<Constant> (*parse)(std::string_view), bool whole_day) {
    const Token text = Advance();
    ARROW_ASSIGN_OR_RAISE(Constant value, syntax_.At(text.offset, parse(Unquote(text.text))));
    if (whole_day && (value.zoned || value.integer % kNanosPerDay != 0)) {
      return syntax_.Error(text.offset, "a DATE has no time of day; use TIMESTAMP");
    }
    return syntax_.AddConstant(text.offset, std::move(value));
  }

  Parsed Name(Op op, const Token& token, std::vector<const Node*> args) {
    const bool quoted = token.kind == Token::Kind::kQuotedName;
    return syntax_.Add(Node{.op = op,
                            .offset = token.offset,
                            .args = std::move(args),
                            .name = quoted ? Unquote(token.text) : std::string(token.text),
                            .quoted = quoted});
  }

  Parsed Column(const Token& token) {
    Parsed node = Name(Op::kColumn, token, {});
    while (node.ok() && Accept(".")) {
      if (token_.kind != Token::Kind::kWord && token_.kind != Token::Kind::kQuotedName) {
        return Expected("the name of a field");
      }
      node = Name(Op::kField, Advance(), {*node});
    }
    return node;
  }

  Parsed Function(const Token& name) {
    ARROW_ASSIGN_OR_RAISE(std::vector<const Node*> args, Items(")"));
    const auto is = [&](std::string_view text) { return EqualsIgnoringCase(name.text, text); };
    if (is("make_array")) return List(name.offset, args);
    const bool has_one = is("array_has") || is("array_contains") || is("list_contains");
    const bool has_all = is("array_has_all") || is("list_has_all");
    if (!has_one && !has_all && !is("array_has_any") && !is("list_has_any")) {
      return Name(Op::kFunction, name, std::move(args));
    }
    if (args.size() != 2 || (args[1]->op == Op::kList) == has_one) {
      return syntax_.Error(name.offset, Concat(name.text, " takes a list column and ",
                                               has_one ? "a value" : "a list such as [1, 2]"));
    }
    if (has_all) return HasAll(name.offset, args[0], *args[1]);
    if (args[0]->op == Op::kList) return syntax_.Add(Op::kIn, name.offset, {args[1], args[0]});
    return syntax_.Add(Op::kHas, name.offset, std::move(args));
  }

  Parsed HasAll(size_t offset, const Node* list, const Node& wanted) {
    std::vector<const Node*> tests;
    for (const Constant& value : wanted.values) {
      if (value.kind == Constant::Kind::kNull) continue;
      ARROW_ASSIGN_OR_RAISE(const Node* element, syntax_.AddConstant(wanted.offset, value));
      ARROW_ASSIGN_OR_RAISE(tests.emplace_back(), syntax_.Add(Op::kHas, offset, {list, element}));
    }
    // With nothing to look for, it is true of every list that is not null.
    if (tests.empty()) return NegateIf(true, syntax_.Add(Op::kHas, offset, {list, &wanted}));
    return syntax_.Add(Op::kAnd, offset, std::move(tests));
  }

  Parsed BracketedList(size_t offset) {
    ARROW_ASSIGN_OR_RAISE(const std::vector<const Node*> items, Items("]"));
    return List(offset, items);
  }

  Result<std::vector<const Node*>> Items(std::string_view close) {
    std::vector<const Node*> items;
    if (Accept(close)) return items;
    do {
      ARROW_ASSIGN_OR_RAISE(items.emplace_back(), Nested(&Parser::Disjunction));
    } while (Accept(","));
    if (!Accept(close)) return Expected(Concat("a comma or ", close));
    return items;
  }

  // Joins constants, and the values of lists, into one list.
  Parsed List(size_t offset, std::span<const Node* const> items) {
    Node list{.op = Op::kList, .offset = offset};
    list.values.reserve(items.size());
    for (const Node* item : items) {
      if (!item->is_constant()) return syntax_.Error(item->offset, "expected a value");
      if (item->op == Op::kList) list.args.push_back(item);
      list.values.insert(list.values.end(), item->values.begin(), item->values.end());
    }
    return syntax_.Add(std::move(list));
  }

  Syntax& syntax_;
  Parameters parameters_;
  Token token_;
  int depth_ = 0;
};

// Refuses a text with too many names and values before any node is made for them.
Status CheckTokenCount(const Syntax& syntax) {
  int64_t count = 0;
  Token token = ReadToken(syntax.sql(), 0);
  while (token.kind != Token::Kind::kEnd && token.kind != Token::Kind::kInvalid) {
    if (token.kind != Token::Kind::kSymbol && ++count > kMaxFilterTerms) {
      return syntax.TooLarge(token.offset);
    }
    token = ReadToken(syntax.sql(), token.offset + token.text.size());
  }
  return Status::OK();
}

}  // namespace

Result<const Node*> ParseSql(const Filter& filter, Syntax& syntax) {
  if (syntax.sql().size() > kMaxFilterBytes) {
    return InvalidInput("invalid ", syntax.noun(), ": it is ", syntax.sql().size(),
                        " bytes long, and the limit is ", kMaxFilterBytes);
  }
  if (syntax.sql().size() > kMaxFilterTerms) ARROW_RETURN_NOT_OK(CheckTokenCount(syntax));
  return Parser(filter, syntax).Whole();
}

}  // namespace pilum
