// Edits the fragments of the next version, rewriting as few lists as it can.
#pragma once

#include <span>
#include <vector>

#include "table/commit.h"

namespace pilum {

// Makes `files` those of the columns with these ids. Nothing happens if there are none.
Status AddColumnGroup(Attempt& attempt, std::vector<int32_t> field_ids,
                      std::span<const FragmentRecord> files);

// Gives the fragments their ids and their rows the next row ids. The newest few stay in the
// manifest; older ones move to a list, which absorbs the newest lists of up to its size.
Status AppendFragments(Attempt& attempt, std::vector<FragmentRecord> fragments);

// Takes out the fragments `removed` and puts in `added`, which have their row ids already and
// ascend. CommitConflict if one of the former is gone.
Status ReplaceFragments(Attempt& attempt, const std::vector<int64_t>& removed,
                        std::vector<FragmentRecord> added);

}  // namespace pilum
