// Turns a predicate, or SQL for a value, into an Arrow expression.
#pragma once

#include <arrow/compute/expression.h>

#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "filter/operand.h"
#include "filter/patterns.h"
#include "filter/predicate.h"

namespace pilum {

struct Condition {
  arrow::compute::Expression expression;  // boolean; its types are checked, but it is not bound
  std::set<int> columns;                  // that it reads
};

// The AND of `terms`. Unknown names and mismatched types are InvalidInput.
Result<Condition> MakeCondition(std::span<const Predicate* const> terms, const Syntax& syntax,
                                const arrow::Schema& schema);

struct Computation {
  Operand value;
  std::set<int> columns;  // that it reads
};

Result<Computation> MakeComputation(const Node& node, const Syntax& syntax,
                                    const arrow::Schema& schema);

// Computes a node that reads no column. It becomes a kConstant if it can, so that an index can
// serve a comparison with it, and otherwise a kScalar.
Result<Node> FoldConstants(const Node& node, const Syntax& syntax, PatternBudget& patterns);

// For batches that hold only `columns` of `schema`, whose names it adds to `names`.
Result<arrow::compute::Expression> BindToColumns(const arrow::compute::Expression& expression,
                                                 const std::set<int>& columns,
                                                 const arrow::Schema& schema,
                                                 std::vector<std::string>& names);

}  // namespace pilum
