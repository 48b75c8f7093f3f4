#include <arrow/array/array_nested.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>

#include <array>

#include "filter/evaluator.h"
#include "fuzz.h"

namespace pilum::fuzz {
namespace {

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
                                    {"o", arrow::struct_({{"a", arrow::int32()}})}});
  const auto rows =
      arrow::json::ArrayFromJSONString(type, R"([[1, 255, 0.5, "a", true, 0, 0, "1.50", ["a"], [1]],
                [null, null, null, null, null, null, null, null, null, null]])");
  return *arrow::RecordBatch::FromStructArray(*rows);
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

}  // namespace

void FuzzFilter(std::string_view sql) {
  static const std::shared_ptr<arrow::RecordBatch> rows = FilterRows();
  if (!sql.empty()) RequireOkOr(ErrorKind::kInvalidInput, RunFilter({std::string(sql)}, *rows));
}

}  // namespace pilum::fuzz
