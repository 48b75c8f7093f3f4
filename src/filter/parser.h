// Reads a filter into a syntax tree.
#pragma once

#include "base/status.h"
#include "filter/syntax.h"
#include "pilum/filter.h"

namespace pilum {

// Parses syntax.sql() with the parameters of `filter`, and returns the root. Parts that read no
// column are computed. A column of `schema` hides a keyword such as current_date.
Result<const Node*> ParseSql(const Filter& filter, Syntax& syntax,
                             const arrow::Schema* schema = nullptr);

// A named parameter that no placeholder can spell. It gives now() one value in several texts.
inline constexpr const char* kNowParameter = "now()";
std::shared_ptr<arrow::Scalar> CurrentTime();

// Reads a serialized Arrow expression. Its logic and its comparisons of a column with constants
// become nodes, so that indexes can serve them; the rest stays as it is, in kArrow nodes.
Result<const Node*> ParseArrowExpression(const std::shared_ptr<arrow::Buffer>& bytes,
                                         Syntax& syntax);

}  // namespace pilum
