// Rows that may lack values, which is not the same as having nulls.
#pragma once

#include <arrow/type_fwd.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "base/status.h"

namespace pilum {

struct UpsertBatch {
  // Some of the dataset's columns, in its order and with its types or wider ones. Null at the end
  // of the data.
  std::shared_ptr<arrow::RecordBatch> rows;
  // For each of the dataset's columns, whether each row lacks it. Empty if none does.
  std::vector<std::vector<bool>> absent;
  // The rows that were left out for a bad vector, if any.
  std::shared_ptr<arrow::RecordBatch> dropped;

  bool is_whole() const {
    return std::ranges::all_of(absent, [](const auto& column) { return column.empty(); });
  }
};

using UpsertStream = std::function<Result<UpsertBatch>()>;

}  // namespace pilum
