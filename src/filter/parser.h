// Reads a filter into a syntax tree. Nothing here knows the schema.
#pragma once

#include "base/status.h"
#include "filter/syntax.h"
#include "pilum/filter.h"

namespace pilum {

// Parses syntax.sql() with the parameters of `filter`, and returns the root.
Result<const Node*> ParseSql(const Filter& filter, Syntax& syntax);

// Reads a serialized Arrow expression. Its logic and its comparisons of a column with constants
// become nodes, so that indexes can serve them; the rest stays as it is, in kArrow nodes.
Result<const Node*> ParseArrowExpression(const std::shared_ptr<arrow::Buffer>& bytes,
                                         Syntax& syntax);

}  // namespace pilum
