#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/extension/json.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <array>

#include "filter/evaluator.h"
#include "filter/value_expression.h"
#include "fuzz.h"

namespace pilum::fuzz {
namespace {

Result<std::shared_ptr<arrow::RecordBatch>> WithJson(const arrow::RecordBatch& rows,
                                                     const std::shared_ptr<arrow::Array>& texts) {
  return rows.AddColumn(rows.num_columns(), "j",
                        arrow::ExtensionType::WrapArray(arrow::extension::json(), texts));
}

std::shared_ptr<arrow::RecordBatch> FilterRows() {
  const auto type = arrow::struct_({{"id", arrow::int64()},
                                    {"n", arrow::uint8()},
                                    {"x", arrow::float32()},
                                    {"s", arrow::utf8()},
                                    {"b", arrow::boolean()},
                                    {"t", arrow::timestamp(arrow::TimeUnit::MICRO)},
                                    {"d", arrow::date32()},
                                    {"p", arrow::decimal128(9, 2)},
                                    {"l", arrow::list(arrow::utf8())},
                                    {"o", arrow::struct_({{"a", arrow::int32()}})},
                                    {"m", arrow::map(arrow::utf8(), arrow::float64())},
                                    {"z", arrow::timestamp(arrow::TimeUnit::NANO, "+02:00")}});
  const auto rows =
      arrow::json::ArrayFromJSONString(type, R"([[1, 255, 0.5, "a", true, 0, 0, "1.50", ["a"], [1],
                 [["a", 1.5]], 0],
                [null, null, null, null, null, null, null, null, null, null, null, null]])");
  const auto texts = arrow::json::ArrayFromJSONString(
      arrow::utf8(), R"(["{\"a\": [1, 2.5, \"x\"], \"b\": {\"c\": true}, \"n\": 7}", null])");
  return *WithJson(**arrow::RecordBatch::FromStructArray(*rows), *texts);
}

Status RunFilter(const Filter& filter, const arrow::RecordBatch& rows) {
  Syntax syntax(filter.sql);
  ARROW_ASSIGN_OR_RAISE(const Predicate predicate, MakePredicate(filter, *rows.schema(), syntax));
  const std::array terms = {&predicate};
  ARROW_ASSIGN_OR_RAISE(const Evaluator evaluator, Evaluator::Make(terms, syntax, *rows.schema()));
  std::vector<int> columns;
  for (const auto& name : evaluator.columns())
    columns.push_back(rows.schema()->GetFieldIndex(name));
  ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::RecordBatch> used,
                        rows.SelectColumns(columns));
  const std::array<int64_t, 2> ids = {0, 1};
  std::vector<int64_t> matches;
  return evaluator.Select(*used, ids.data(), matches);
}

Status RunValue(const Filter& text, const arrow::RecordBatch& rows) {
  ARROW_ASSIGN_OR_RAISE(const auto value, ValueExpression::Make(text, *rows.schema()));
  return value.Evaluate(rows).status();
}

// Paths must be safe on any bytes in a JSON column.
Status RunPaths(std::string_view document) {
  ARROW_ASSIGN_OR_RAISE(const auto texts,
                        arrow::MakeArrayFromScalar(arrow::StringScalar(std::string(document)), 1));
  const auto empty =
      arrow::RecordBatch::Make(arrow::schema(arrow::FieldVector{}), 1, arrow::ArrayVector{});
  ARROW_ASSIGN_OR_RAISE(const auto rows, WithJson(*empty, texts));
  static const ValueExpression paths =
      *ValueExpression::Make({"concat(j.a[-1], j.b.c, array_has(j.a, 1), json_get_int(j, 'n'), "
                              "json_extract(j, '$.*[*]'))"},
                             *rows->schema());
  return paths.Evaluate(*rows).status();
}

}  // namespace

void FuzzFilter(std::string_view sql) {
  static const std::shared_ptr<arrow::RecordBatch> rows = FilterRows();
  if (sql.empty()) return;
  RequireOkOr(ErrorKind::kInvalidInput, RunFilter({std::string(sql)}, *rows));
  RequireOkOr(ErrorKind::kInvalidInput, RunValue({std::string(sql)}, *rows));
  RequireOkOr(ErrorKind::kInvalidInput, RunPaths(sql));
}

}  // namespace pilum::fuzz
