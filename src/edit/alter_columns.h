// Drops, renames and converts columns. Only a converted one is written again.
#pragma once

#include <span>
#include <string>

#include "edit/new_rows.h"
#include "pilum/changes.h"

namespace pilum {

// These apply to the latest version. A column's indexes go when it is dropped, and keep it from
// being converted.
Result<Written> DropColumns(const SnapshotPtr& base, std::span<const std::string> paths);
Result<Written> AlterColumns(const SnapshotPtr& base, std::span<const ColumnAlteration> alterations,
                             const ProgressCallback& progress);

}  // namespace pilum
