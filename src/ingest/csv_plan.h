// Decides what columns to make of a CSV file's cells, and with what types.
#pragma once

#include <string>
#include <vector>

#include "ingest/csv_profile.h"
#include "ingest/stored_types.h"

namespace pilum {

struct PlannedColumn {
  std::string name;
  // A list, or a list of lists, for vectors. Their lengths are left for Conform to check.
  TypePtr type;
  std::vector<int> cells;  // where in a row: one place, or one for each dimension
  char decimal = '.';
  // The file does not show whether that mark is decimal or groups thousands, so it is refused.
  bool doubtful_mark = false;
};

Result<std::vector<PlannedColumn>> PlanColumns(const CsvDialect& dialect,
                                               const std::vector<ColumnProfile>& profiles,
                                               const ImportOptions& options);

}  // namespace pilum
