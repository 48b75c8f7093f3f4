// Decides what columns to make of a CSV file's cells, and with what types.
#pragma once

#include <string>
#include <vector>

#include "ingest/csv_types.h"

namespace pilum {

struct PlannedColumn {
  std::string name;
  // A list, or a list of lists, for vectors. Their lengths are left for Conform to check.
  TypePtr type;
  std::vector<int> cells;  // where in a row: one place, or one for each dimension
  CellSpelling spelling;
};

// Whether cells can be read as this type. For any other they stay text, for Conform to judge.
bool IsReadFromText(const arrow::DataType& type);

// With `labels`, no columns are joined into a vector.
Result<std::vector<PlannedColumn>> PlanColumns(const CsvDialect& dialect, const FileProfile& file,
                                               const ImportOptions& options, bool labels);

}  // namespace pilum
