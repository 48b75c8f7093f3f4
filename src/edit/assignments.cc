#include "edit/assignments.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <set>
#include <utility>

#include "scalar/select.h"

namespace pilum {

Result<std::vector<Filter>> ShareOutParameters(const Assignments& assignments,
                                               const Filter& filter) {
  if (assignments.empty()) return InvalidInput("give at least one column, with SQL for its values");
  std::set<std::string_view> names;
  std::vector<std::string> texts;
  for (const auto& [name, sql] : assignments) {
    if (!names.insert(name).second) return InvalidInput("column '", name, "' is given twice");
    texts.push_back(sql);
  }
  texts.push_back(filter.sql);
  ARROW_ASSIGN_OR_RAISE(std::vector<Filter> shares, ShareParameters(texts, filter));
  shares.back().expression = filter.expression;
  return shares;
}

Result<BoundAssignments> BoundAssignments::Make(const Assignments& assignments,
                                                std::span<const Filter> texts,
                                                const Snapshot& table) {
  ARROW_ASSIGN_OR_RAISE(const auto schema, FilterSchema(table));
  BoundAssignments bound;
  arrow::FieldVector fields;
  std::set<std::string> read;
  for (size_t i = 0; i < assignments.size(); ++i) {
    const std::string& name = assignments[i].first;
    const Result<ValueExpression> expression = ValueExpression::Make(texts[i], *schema);
    if (!expression.ok()) {
      return InvalidInput("the value of '", name, "': ", expression.status().message());
    }
    fields.push_back(arrow::field(name, expression->type()));
    read.insert(expression->columns().begin(), expression->columns().end());
    bound.expressions_.push_back(*expression);
  }
  bound.schema_ = arrow::schema(std::move(fields));
  bound.read_columns_.assign(read.begin(), read.end());
  return bound;
}

Result<BatchPtr> BoundAssignments::Evaluate(const arrow::RecordBatch& rows) const {
  arrow::ArrayVector columns;
  for (const ValueExpression& expression : expressions_) {
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), expression.Evaluate(rows));
  }
  return arrow::RecordBatch::Make(schema_, rows.num_rows(), std::move(columns));
}

}  // namespace pilum
