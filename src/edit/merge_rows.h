// The writes that match given rows with stored ones by key.
#pragma once

#include "edit/new_rows.h"
#include "pilum/changes.h"

namespace pilum {

enum class KeyRule {
  kUpsert,  // given keys are distinct and not null; of several stored rows with one, one is left
  kMerge,   // as SQL's MERGE: each stored row that matches is treated alike
};

// Applies to the latest version. An overwrite or restore since `base` is CommitConflict. With
// KeyRule::kUpsert the options must say to update and insert without a condition.
Result<Written> MergeRows(const SnapshotPtr& base, const ReaderPtr& data, KeyRule rule,
                          const MergeInsertOptions& merge, const WriteOptions& options);

}  // namespace pilum
