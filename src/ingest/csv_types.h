// Decides the type of a CSV column from its profile, and how its numbers and dates are written.
#pragma once

#include <optional>
#include <span>

#include "ingest/csv_profile.h"
#include "ingest/stored_types.h"

namespace pilum {

struct CellSpelling {
  char decimal = '.';
  // The file does not show what a mark such as that of 1.234 is, so it is refused.
  bool doubtful_mark = false;
  DateSpelling dates;
};

class CsvTypes {
 public:
  CsvTypes(const FileProfile& file, char delimiter, const ImportOptions& options);

  // Of the columns at `cells` together.
  CellSpelling SpellingOf(std::span<const int> cells) const;

  // A column of numbers or dates with a few spoiled cells keeps its type, so that those are refused
  // by their lines. It is null if the column has no value.
  TypePtr TypeOf(int cell, const CellSpelling& spelling) const;

 private:
  const FileProfile& file_;
  char delimiter_;
  const ImportOptions& options_;
  // What the numbers of the whole file show
  bool has_decimal_points_ = false;
  bool has_decimal_commas_ = false;
};

}  // namespace pilum
