// Keeps an upsert from adding a second row for a UUID that its column spells in another way.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>
#include <vector>

#include "table/snapshot.h"

namespace pilum {

// `data`, but it fails if a key that must be converted for a string or binary column of `on` is a
// UUID that `table` holds in another spelling. Keys of the column's own kind go byte by byte.
std::shared_ptr<arrow::RecordBatchReader> CheckUuidKeys(
    std::shared_ptr<arrow::RecordBatchReader> data, const SnapshotPtr& table,
    const std::vector<std::string>& on);

}  // namespace pilum
