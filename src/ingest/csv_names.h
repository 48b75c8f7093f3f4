// The names of a CSV file's columns, and which of them are the dimensions of one vector.
#pragma once

#include <string>
#include <vector>

#include "ingest/csv_dialect.h"

namespace pilum {

// A name takes the letter case that the options or the dataset give it. Otherwise ID and Id both
// become id, and only a name in camel case stays as written. A column with no name gets "".
std::vector<std::string> CsvColumnNames(const CsvDialect& dialect, const ImportOptions& options);

// Whether the options or the dataset name such a column, or it is a customary name such as "id".
bool IsKnownName(std::string_view name, const ImportOptions& options);

// Columns of numbers such as emb_0, emb_1, emb_2, counted from 0 or 1.
struct NumberedColumns {
  std::string stem;          // "emb"
  std::vector<int> columns;  // by number
  bool has_gap = false;
};

// Looks only at `candidates`.
std::vector<NumberedColumns> FindNumberedColumns(const std::vector<std::string>& names,
                                                 const std::vector<int>& candidates);

}  // namespace pilum
