#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <vector>

#include "pilum/table_options.h"
#include "table/snapshot.h"

namespace pilum {

// A projection, checked against a version.
struct ResolvedProjection {
  static constexpr int kRowId = -1;

  std::vector<int> columns;  // positions in the version's schema, or kRowId
  std::shared_ptr<arrow::Schema> schema;
};

// `_rowid` may be named like a column. An unknown or repeated name is InvalidInput.
Result<ResolvedProjection> ResolveProjection(const Snapshot& snapshot,
                                             const Projection& projection);

}  // namespace pilum
