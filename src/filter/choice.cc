#include "filter/choice.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/exec.h>

#include <numeric>
#include <utility>

#include "filter/common_type.h"
#include "filter/row_functions.h"

namespace pilum {
namespace {

namespace cp = arrow::compute;

using RowNumbers = std::vector<int64_t>;

// A condition or a value of a CASE.
struct CasePart {
  cp::Expression expression;  // bound to the columns of the CASE
  std::vector<int> columns;   // those of them that it reads

  static Result<CasePart> Make(const Operand& operand, const arrow::Schema& schema) {
    CasePart part;
    ARROW_ASSIGN_OR_RAISE(part.expression, operand.expression.Bind(schema));
    for (const arrow::FieldRef& column : cp::FieldsInExpression(part.expression)) {
      part.columns.push_back(schema.GetFieldIndex(*column.name()));
    }
    return part;
  }

  Result<std::shared_ptr<arrow::Array>> Evaluate(const arrow::ArrayVector& all,
                                                 const RowNumbers& rows) const {
    const auto length = static_cast<int64_t>(rows.size());
    cp::ExecBatch batch(std::vector<arrow::Datum>(all.size()), length);
    for (const int i : columns) {
      if (batch.values[i].is_array()) continue;
      ARROW_ASSIGN_OR_RAISE(batch.values[i],
                            length == all[i]->length() ? all[i] : TakeOrNull(*all[i], rows));
    }
    ARROW_ASSIGN_OR_RAISE(const auto values, cp::ExecuteScalarExpression(expression, batch));
    return AsArray(values, length);
  }
};

struct CaseFunction {
  std::vector<CasePart> conditions;
  std::vector<CasePart> values;

  Result<arrow::Datum> operator()(const arrow::ArrayVector& columns) const {
    RowNumbers left(columns[0]->length());
    if (left.empty()) return arrow::MakeEmptyArray(values[0].expression.type()->GetSharedPtr());
    std::iota(left.begin(), left.end(), 0);
    RowNumbers places(left.size());  // of each row's value among the pieces
    arrow::ArrayVector pieces;
    int64_t next = 0;
    for (size_t i = 0; !left.empty(); ++i) {
      RowNumbers chosen = std::exchange(left, {});
      if (i < conditions.size()) {
        ARROW_ASSIGN_OR_RAISE(const auto found, conditions[i].Evaluate(columns, chosen));
        const auto& truth = static_cast<const arrow::BooleanArray&>(*found);
        int64_t at = 0;
        for (const int64_t row : std::exchange(chosen, {})) {
          (truth[at++].value_or(false) ? chosen : left).push_back(row);
        }
      }
      if (chosen.empty()) continue;
      for (const int64_t row : chosen) places[row] = next++;
      ARROW_ASSIGN_OR_RAISE(pieces.emplace_back(), values[i].Evaluate(columns, chosen));
      if (!conditions.empty() || i + 1 == values.size()) continue;
      for (size_t at = 0; at < chosen.size(); ++at) {
        if (pieces.back()->IsNull(static_cast<int64_t>(at))) left.push_back(chosen[at]);
      }
    }
    if (pieces.size() == 1) return pieces[0];
    ARROW_ASSIGN_OR_RAISE(const auto joined, arrow::Concatenate(pieces));
    return TakeOrNull(*joined, places);
  }
};

}  // namespace

Result<Operand> Choose(const std::vector<Operand>& conditions, std::vector<Operand> values,
                       std::vector<Operand> columns) {
  ARROW_RETURN_NOT_OK(ToCommonType(values));
  arrow::FieldVector fields;
  for (const Operand& column : columns) {
    fields.push_back(arrow::field(*column.expression.field_ref()->name(), column.type));
  }
  const arrow::Schema schema(std::move(fields));
  CaseFunction function;
  for (const Operand& condition : conditions) {
    ARROW_ASSIGN_OR_RAISE(function.conditions.emplace_back(), CasePart::Make(condition, schema));
  }
  for (const Operand& value : values) {
    ARROW_ASSIGN_OR_RAISE(function.values.emplace_back(), CasePart::Make(value, schema));
  }
  if (columns.empty()) columns.push_back(NullOperand(arrow::boolean()));
  Operand result = Apply(columns, values[0].type, std::move(function));
  result.result_type = values[0].result_type;
  result.loose = values[0].loose;
  return result;
}

Result<arrow::Datum> FirstValid(const arrow::ArrayVector& arrays) {
  if (arrays.size() == 1) return arrays[0];
  const int64_t length = arrays[0]->length();
  RowNumbers places(length, -1);
  for (int64_t i = 0; i < std::ssize(arrays); ++i) {
    for (int64_t row = 0; row < length; ++row) {
      if (places[row] < 0 && arrays[i]->IsValid(row)) places[row] = i * length + row;
    }
  }
  ARROW_ASSIGN_OR_RAISE(const auto joined, arrow::Concatenate(arrays));
  return TakeOrNull(*joined, places);
}

}  // namespace pilum
