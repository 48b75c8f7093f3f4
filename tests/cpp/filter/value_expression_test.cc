#include "filter/value_expression.h"

#include <arrow/array/array_nested.h>
#include <arrow/extension/json.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <string>
#include <vector>

#include "support/status_macros.h"

namespace pilum {
namespace {

std::shared_ptr<arrow::RecordBatch> ValueRows() {
  const auto type = arrow::struct_({{"i", arrow::int32()},
                                    {"u", arrow::uint64()},
                                    {"f", arrow::float32()},
                                    {"p", arrow::decimal128(5, 2)},
                                    {"s", arrow::utf8()},
                                    {"d", arrow::date32()},
                                    {"v", arrow::fixed_size_list(arrow::float32(), 2)}});
  const auto rows = arrow::json::ArrayFromJSONString(
      type, R"([[0, 0, 0, "0.00", "", 0, [0, 0]], [3, 18446744073709551614, 0.5, "1.25", "7", 30,
                [1, 2]], [-7, 1, null, null, "x", null, null]])");
  const auto texts = arrow::json::ArrayFromJSONString(
      arrow::utf8(), R"(["0", "{\"n\": 9007199254740993, \"k\": 2}", "{\"k\": null}"])");
  const auto json = arrow::ExtensionType::WrapArray(arrow::extension::json(), *texts);
  return (*(*arrow::RecordBatch::FromStructArray(*rows))->AddColumn(0, "j", json))->Slice(1);
}

Result<std::shared_ptr<arrow::Array>> ComputeValues(const Filter& text) {
  const auto rows = ValueRows();
  ARROW_ASSIGN_OR_RAISE(const auto value, ValueExpression::Make(text, *rows->schema()));
  ARROW_ASSIGN_OR_RAISE(auto values, value.Evaluate(*rows));
  EXPECT_TRUE(values->type()->Equals(value.type())) << text.sql;
  return values;
}

void ExpectValues(const Filter& text, const std::shared_ptr<arrow::DataType>& type,
                  std::string_view expected) {
  const auto values = ComputeValues(text);
  ASSERT_TRUE(values.ok()) << text.sql << ": " << values.status();
  EXPECT_TRUE((*values)->Equals(*arrow::json::ArrayFromJSONString(type, expected)))
      << text.sql << " gave " << *(*values)->type() << ' ' << **values;
}

TEST(ValueExpression, GivesResultsTheTypesOfTheirColumns) {
  ExpectValues({"i + 1"}, arrow::int32(), "[4, -6]");
  ExpectValues({"i * 10000000000"}, arrow::int64(), "[30000000000, -70000000000]");
  ExpectValues({"u + 1"}, arrow::uint64(), "[18446744073709551615, 2]");
  ExpectValues({"f * 2"}, arrow::float32(), "[1, null]");
  ExpectValues({"i * 0.1"}, arrow::float64(), "[0.3, -0.7]");
  ExpectValues({"p + p"}, arrow::decimal128(6, 2), R"(["2.50", null])");
  ExpectValues({"coalesce(d, '1970-01-02') + INTERVAL '1 month'"}, arrow::date32(), "[58, 32]");
  ExpectValues({"coalesce(v, [0, 0.5])"}, arrow::fixed_size_list(arrow::float32(), 2),
               "[[1, 2], [0, 0.5]]");
}

TEST(ValueExpression, RefusesAResultThatItsTypeCannotHold) {
  EXPECT_ERROR(ComputeValues({"i * 1000000000"}), kInvalidInput, "does not fit int32");
  ExpectValues({"CAST(i * 1000000000 AS bigint)"}, arrow::int64(), "[3000000000, -7000000000]");
  EXPECT_ERROR(ComputeValues({"j.n + 0"}), kInvalidInput, "does not fit double");
  ExpectValues({"(j.n + 0)::bigint"}, arrow::int64(), "[9007199254740993, null]");
}

TEST(ValueExpression, RepeatsConstants) {
  ExpectValues({"NULL"}, arrow::null(), "[null, null]");
  ExpectValues({"CAST(NULL AS smallint)"}, arrow::int16(), "[null, null]");
  ExpectValues({"1.5"}, arrow::float64(), "[1.5, 1.5]");
  ExpectValues({"DATE '1970-01-02'"}, arrow::date32(), "[1, 1]");
  ExpectValues({"[1, 2.5, NULL]"}, arrow::list(arrow::float64()),
               "[[1, 2.5, null], [1, 2.5, null]]");
}

TEST(ValueExpression, TakesAParameterAsOneValue) {
  const auto type = arrow::struct_({{"a", arrow::list(arrow::int8())}});
  ExpectValues({"?", {*arrow::json::ScalarFromJSONString(type, "[[1]]")}}, type, "[[[1]], [[1]]]");
  const auto list = arrow::list(arrow::float32());
  ExpectValues({"?", {*arrow::json::ScalarFromJSONString(list, "[1, 2]")}}, list,
               "[[1, 2], [1, 2]]");
}

TEST(ValueExpression, ComputesABranchOnlyForItsRows) {
  ExpectValues({"CASE WHEN i > 0 THEN CAST(s AS int) ELSE i END"}, arrow::int32(), "[7, -7]");
  EXPECT_ERROR(ComputeValues({"CAST(s AS int)"}), kInvalidInput, "\"x\" is not a value");
}

TEST(ValueExpression, GivesAJsonPathTheJsonType) {
  ASSERT_OK_AND_ASSIGN(const auto values, ComputeValues({"j.k"}));
  EXPECT_TRUE(values->type()->Equals(arrow::extension::json()));
  EXPECT_TRUE(static_cast<const arrow::ExtensionArray&>(*values).storage()->Equals(
      *arrow::json::ArrayFromJSONString(arrow::utf8(), R"(["2", null])")));
  ExpectValues({"coalesce(j.k, 0) + 1"}, arrow::float64(), "[3, 1]");
}

TEST(ValueExpression, SharesParametersAndTheTimeAmongTexts) {
  const Filter shared{.params = {arrow::MakeScalar(int64_t{1}), arrow::MakeScalar(int64_t{2})}};
  for (const std::vector<std::string>& texts :
       {std::vector<std::string>{"?", "now()", "? * 5", "NOW()"},
        {"$1", "now()", "$2 * 5", "current_timestamp"}}) {
    ASSERT_OK_AND_ASSIGN(const auto filters, ShareParameters(texts, shared));
    ExpectValues(filters[0], arrow::int64(), "[1, 1]");
    ExpectValues(filters[2], arrow::int64(), "[10, 10]");
    EXPECT_TRUE((*ComputeValues(filters[1]))->Equals(*ComputeValues(filters[3])));
  }
  EXPECT_ERROR(ShareParameters(std::vector<std::string>{"?", "'?'"}, shared), kInvalidInput,
               "no placeholder for value 2");
  EXPECT_ERROR(ShareParameters(std::vector<std::string>{"?", "? + ?"}, shared), kInvalidInput,
               "has no value");
}

}  // namespace
}  // namespace pilum
