// What the calls that search share.
#pragma once

#include <string>
#include <vector>

#include "arguments.h"
#include "arrays.h"
#include "pilum/dataset.h"

namespace pilum::python {

SearchOptions ReadSearchOptions(Arguments& arguments);

struct ColumnShape {
  int dimension;
  bool multi_vector;
};

// Of a Searcher or a Retriever.
template <typename Planned>
ColumnShape ShapeOf(const Planned& planned) {
  return {planned.dimension(), planned.multi_vector()};
}

// Whether an array of this shape holds several queries rather than one.
bool IsBatch(const ArrayView<const float>& array, ColumnShape column);
Result<Queries> ShapeQueries(const ArrayView<const float>& array, ColumnShape column);

void IssueWarnings(const std::vector<std::string>& warnings);

}  // namespace pilum::python
