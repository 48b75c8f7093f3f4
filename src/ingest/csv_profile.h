// What the cells in each column of a CSV file look like, over the whole file.
#pragma once

#include <cstdint>
#include <vector>

#include "ingest/csv_blocks.h"
#include "ingest/date_text.h"

namespace pilum {

// The cells that are numbers only if the decimal mark is one of the two.
struct MarkedNumbers {
  int64_t certain = 0;    // 1.25, 1,250.25
  int64_t ambiguous = 0;  // 1.250, which with the other decimal mark is a whole number
  int64_t grouped = 0;    // 1,250,000
};

struct ColumnProfile {
  int64_t filled = 0;    // cells that are neither blank nor a word such as NULL
  int64_t integers = 0;  // that print as written
  int64_t codes = 0;     // digits that would not: 007, +49, or too many for int64
  int64_t floats = 0;    // with no decimal mark: 1e5, nan, inf
  MarkedNumbers points;
  MarkedNumbers commas;
  int64_t booleans = 0;
  DateCells dates;
  int64_t vectors = 0;       // in brackets
  int64_t vector_lists = 0;  // in two levels of brackets
  int64_t near_vectors = 0;  // several numbers with no brackets, or brackets around something else
  // Of the cells that are none of those
  int64_t errors = 0;     // #DIV/0!
  int64_t symbols = 0;    // -, ?, $5, 12%
  int64_t digitless = 0;  // unknown

  bool vectors_have_floats = false;
  bool vectors_have_decimal_commas = false;
  bool has_huge_integer = false;  // one that a double may round
  bool blank = true;
  double sum = 0;   // of its numbers
  double last = 0;  // the last of them

  int64_t fractions() const {
    return floats + points.certain + points.ambiguous + commas.certain + commas.ambiguous;
  }
  int64_t numbers() const { return integers + fractions(); }
};

struct FileProfile {
  std::vector<ColumnProfile> columns;
  int64_t num_rows = 0;
  std::optional<int64_t> total_line;  // the last, if it starts with a word such as Total
};

// Reads `blocks` to the end.
Result<FileProfile> ProfileColumns(CsvBlocks& blocks, QuotingCheck& quoting);

}  // namespace pilum
