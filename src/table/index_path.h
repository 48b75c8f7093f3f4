// The path of a scalar index into its column. The record's `details` hold it as a JSON array, of a
// number for a struct's field and a string for a key, and are empty if there is none.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "filter/column_path.h"
#include "table/index_record.h"

namespace pilum {

class Snapshot;

std::string EncodeIndexPath(std::span<const PathStep> steps);
std::optional<std::vector<PathStep>> DecodeIndexPath(std::string_view details);

// No steps for an index on a whole column, and nothing if the record is malformed.
std::optional<std::vector<PathStep>> StepsOfIndex(const IndexRecord& record);

// The column or the path that an index is on.
std::string IndexedName(const Snapshot& snapshot, const IndexRecord& record);

// Lets an index on a path follow a column that a write has widened from `narrow` to `wide`, whose
// field id is `wide_id`. If its own values have another type now, it covers no rows until it is
// optimized. Any other index is left as it is.
void FollowWidenedColumn(IndexRecord& record, const arrow::Field& narrow, const arrow::Field& wide,
                         int32_t wide_id);

// A column whose name looks like a path is that column.
Result<ColumnPath> FindIndexedPath(const Snapshot& snapshot, const std::string& name);

}  // namespace pilum
