// The columns of a version, in the form in which they are changed.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "table/manifest.h"

namespace pilum {

// Within an epoch, a field id and a row id always stand for the same value. Indexes, caches and
// writers rely on that, so a column that is converted gets a new id. One whose type only grows does
// not.
struct TableColumn {
  std::shared_ptr<arrow::Field> field;
  int32_t id = 0;
  bool is_searched = false;  // by searches that name no column
};

std::vector<TableColumn> ColumnsOf(const Manifest& manifest);

// Also drops the indexes and column groups of the ids that are gone, but indexes on paths follow a
// column that was widened. The column that was searched by default stays so, whatever other vector
// columns come.
void SetColumns(Manifest& manifest, const std::vector<TableColumn>& columns);

// Whether files that were written for one version fit the other, of the same epoch.
bool HaveSameColumns(const Manifest& a, const Manifest& b);

// The position of the column for searches that name none: the one that was kept as such, or the
// only vector column, or else the only one that has an index.
std::optional<int> SearchedColumn(const Manifest& manifest);

}  // namespace pilum
