// Compaction's part in column groups. A fragment that it writes has all columns, so their files
// lose those rows.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "table/commit.h"

namespace pilum {

using RowRanges = std::vector<std::pair<RowId, RowId>>;  // begin and end, ascending

struct TrimmedGroup {
  ColumnGroup old;
  std::vector<FragmentRecord> files;
  int64_t bytes_written = 0;
};

// The group with this number without the rows of `absorbed`, and with its `stale` files written
// again. Nothing if that leaves it as it is.
Result<std::optional<TrimmedGroup>> TrimGroup(const Snapshot& base, size_t number,
                                              const RowRanges& absorbed,
                                              const std::vector<bool>& stale, NewFiles& files);

// CommitConflict if another writer has changed the group.
Status ReplaceGroup(Attempt& attempt, const TrimmedGroup& group);

}  // namespace pilum
