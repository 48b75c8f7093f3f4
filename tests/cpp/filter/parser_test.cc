#include "filter/parser.h"

#include <array>
#include <random>
#include <string>

#include "support/status_macros.h"

namespace pilum {
namespace {

std::string Show(const Node& node) {
  constexpr std::array kNames = {"",      "list", "scalar",   "",     "field",   "item",  "call",
                                 "arrow", "neg",  "+",        "-",    "*",       "/",     "%",
                                 "=",     "<",    "<=",       ">",    ">=",      "in",    "and",
                                 "or",    "not",  "null",     "true", "like",    "ilike", "has",
                                 "any",   "case", "coalesce", "cast", "try_cast"};
  std::string text = kNames[static_cast<size_t>(node.op)];
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : " ") + part; };
  for (const Node* arg : node.args) {
    if (node.op != Op::kList) add(Show(*arg));
  }
  for (const Constant& value : node.values) {
    add(IsNumber(value) ? ToDigits(value) : "'" + value.text + "'");
  }
  if (!node.name.empty()) add(node.name);
  return node.op == Op::kConstant || node.op == Op::kColumn ? text : "(" + text + ")";
}

Result<std::string> Parse(const std::string& sql) {
  Syntax syntax(sql);
  ARROW_ASSIGN_OR_RAISE(const Node* root, ParseSql({}, syntax));
  return Show(*root);
}

std::string Tree(const std::string& sql) {
  const Result<std::string> tree = Parse(sql);
  return tree.ok() ? *tree : tree.status().message();
}

std::string Repeat(const std::string& text, int times) {
  std::string repeated;
  for (int i = 0; i < times; ++i) repeated += text;
  return repeated;
}

TEST(FilterParser, FollowsSqlPrecedence) {
  EXPECT_EQ(Tree("a OR b and Not c or d"), "(or a (and b (not c)) d)");
  EXPECT_EQ(Tree("a - b - c * -d % 2 < 1"), "(< (- (- a b) (% (* c (neg d)) 2)) 1)");
  EXPECT_EQ(Tree("NOT a = 1 IS NULL"), "(not (null (= a 1)))");
  EXPECT_EQ(Tree("a BETWEEN 1 AND 2 AND b"), "(and (and (>= a 1) (<= a 2)) b)");
  EXPECT_EQ(Tree("-a.b[1] || c + d"), "(call (neg (item (field a b) 1)) (+ c d) ||)");
  EXPECT_EQ(Tree("a IS NOT FALSE"), "(not (true (not a)))");
}

TEST(FilterParser, PutsConstantsSecond) {
  EXPECT_EQ(Tree("-1.50 < a"), "(> a -1.50)");
  EXPECT_EQ(Tree("'x' = ANY(tags)"), "(any tags 'x')");
  EXPECT_EQ(Tree("a NOT IN (1, b, 2)"), "(not (or (in a (list 1 2)) (= a b)))");
}

TEST(FilterParser, ComputesWhatReadsNoColumn) {
  EXPECT_EQ(Tree("CAST('5' AS int) * 2 < a"), "(> a 10)");
  EXPECT_EQ(Tree("a IN (1 + 1, coalesce(NULL, 3))"), "(in a (list 2 3))");
  EXPECT_EQ(Tree("a LIKE upper('x') || '%'"), "(like a 'X%')");
  EXPECT_EQ(Tree("now() - INTERVAL '1 month' < a"), "(> a '')");
}

TEST(FilterParser, ReadsQuotes) {
  EXPECT_EQ(Tree(R"("a ""b""".`c.d` = 'it''s \')"), R"((= (field a "b" c.d) 'it's \'))");
  EXPECT_EQ(Tree("date = '?'"), "(= date '?')");
}

TEST(FilterParser, CountsPositionsInCharacters) {
  EXPECT_ERROR(Parse("größe = = 1"), kInvalidInput, "position 9 (near \"= 1\")");
  EXPECT_ERROR(Parse("a <"), kInvalidInput, "position 4 (its end)");
  EXPECT_ERROR(Parse("a = \x1b[2J"), kInvalidInput, "near \" [2J\"");
}

TEST(FilterParser, RefusesEveryKindOfDeepNesting) {
  for (const char* level : {"(", "NOT ", "- ", "+", "f(", "[", "a IN (", "a + ", "a.", "a[",
                            "a || ", "CAST(", "CASE WHEN ", "substr(", "extract(day FROM "}) {
    EXPECT_ERROR(Parse(Repeat(level, 100'000) + "a"), kInvalidInput, "nested more than 256");
  }
  EXPECT_ERROR(Parse("a" + Repeat(" IS NULL", 100'000)), kInvalidInput, "nested more than 256");
  EXPECT_EQ(Tree(Repeat("(", 256) + "a" + Repeat(")", 256)), "a");
}

TEST(FilterParser, RefusesShortTextsThatStandForHugeTrees) {
  EXPECT_ERROR(Parse(Repeat("(", 40) + "a" + Repeat(" BETWEEN b AND c)", 40)), kInvalidInput,
               "more than 2000000 terms");
  EXPECT_ERROR(Parse(Repeat("a % (", 40) + "a" + Repeat(")", 40)), kInvalidInput,
               "more than 2000000 terms");
}

TEST(FilterParser, GivesATreeOrAPositionForAnyText) {
  constexpr std::array kPieces = {"a",        "1",           "1e",
                                  ".5",       "'",           "\"",
                                  "`",        "(",           ")",
                                  "[",        "]",           ",",
                                  ".",        "=",           "<>",
                                  "-",        "%",           "?",
                                  ":x",       "$9",          " ",
                                  " IN ",     " NOT ",       " IS ",
                                  "NULL",     " AND ",       " BETWEEN ",
                                  "ANY",      "DATE",        " LIKE ",
                                  "\xC3",     "\xA9",        "array_has_all",
                                  " ESCAPE ", "'2024-02-30'"};
  std::mt19937 random(1);
  int num_valid = 0;
  for (int i = 0; i < 20'000; ++i) {
    std::string sql;
    for (size_t n = 1 + random() % 8; n > 0; --n) sql += kPieces[random() % kPieces.size()];
    const Result<std::string> tree = Parse(sql);
    if (tree.ok()) {
      ++num_valid;
    } else {
      EXPECT_ERROR(tree, kInvalidInput, "at position") << sql;
    }
  }
  EXPECT_GT(num_valid, 100);
}

}  // namespace
}  // namespace pilum
