// Copies scattered rows into new arrays, reading only their bytes.
#pragma once

#include <arrow/type_fwd.h>

#include <span>

#include "table/fragment_set.h"
#include "table/projection.h"

namespace pilum {

// One array for each projected column. An id of -1 gives nulls. All columns share one round trip
// for each level of variable width.
Result<arrow::ArrayDataVector> GatherRows(const FragmentSet& fragments, std::span<const RowId> ids,
                                          const ResolvedProjection& projection, Access access);

}  // namespace pilum
