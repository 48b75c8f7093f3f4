// What the cells in each column of a CSV file look like, over the whole file.
#pragma once

#include <cstdint>
#include <vector>

#include "ingest/csv_blocks.h"

namespace pilum {

// Numbers with one kind of decimal mark.
struct MarkedNumbers {
  int64_t count = 0;
  bool certain = false;  // some cannot be a whole number with a thousands mark, as 1.234 can
};

struct ColumnProfile {
  int64_t filled = 0;    // cells that are neither blank nor a word such as NULL
  int64_t integers = 0;  // that print as written
  int64_t codes = 0;     // digits that would not: 007, +49, or too many for int64
  int64_t floats = 0;    // with no decimal mark: 1e5, nan, inf
  MarkedNumbers points;
  MarkedNumbers commas;
  int64_t grouped_commas = 0;  // with points between thousands, as 1.299,5 has; they stay text
  int64_t booleans = 0;
  int64_t vectors = 0;       // in brackets
  int64_t vector_lists = 0;  // in two levels of brackets
  int64_t bare_vectors = 0;  // several numbers with no brackets
  bool vectors_have_floats = false;
  bool has_huge_integer = false;  // one that a double may round
  bool ends_with_total = false;   // its last cell is a word such as Total
  bool blank = true;

  int64_t fractions() const { return floats + points.count + commas.count; }
  int64_t numbers() const { return integers + fractions(); }
};

// Reads `blocks` to the end.
Result<std::vector<ColumnProfile>> ProfileColumns(CsvBlocks& blocks);

}  // namespace pilum
