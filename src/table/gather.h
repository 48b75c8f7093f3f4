// Copies scattered rows into new arrays, reading only their bytes.
#pragma once

#include <arrow/type_fwd.h>

#include <span>

#include "table/fragment_file.h"
#include "table/projection.h"

namespace pilum {

// One array for each projected column. `ids` are those of the rows in `stretches`; -1 becomes a
// null `_rowid`. All columns share one round trip for each level of variable width.
Result<arrow::ArrayDataVector> GatherRows(std::span<const Stretch> stretches,
                                          std::span<const RowId> ids,
                                          const ResolvedProjection& projection, Access access);

}  // namespace pilum
