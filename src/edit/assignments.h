// Columns whose values are given as SQL.
#pragma once

#include <string>
#include <vector>

#include "edit/row_files.h"
#include "filter/value_expression.h"
#include "pilum/changes.h"

namespace pilum {

// The SQL of each assignment and then that of `filter`, each with its own share of the parameters
// of `filter`. InvalidInput if there is no assignment, or a column has two.
Result<std::vector<Filter>> ShareOutParameters(const Assignments& assignments,
                                               const Filter& filter);

class BoundAssignments {
 public:
  // `texts` start with the SQL of the assignments, which may name the columns of `table` and its
  // row ids.
  static Result<BoundAssignments> Make(const Assignments& assignments,
                                       std::span<const Filter> texts, const Snapshot& table);

  const SchemaPtr& schema() const { return schema_; }  // of the results
  const std::vector<std::string>& read_columns() const { return read_columns_; }

  Result<BatchPtr> Evaluate(const arrow::RecordBatch& rows) const;

 private:
  std::vector<ValueExpression> expressions_;
  SchemaPtr schema_;
  std::vector<std::string> read_columns_;
};

}  // namespace pilum
