// Tells the title and the header of a CSV file from its data, or refuses if there is a doubt.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "ingest/csv_rows.h"
#include "ingest/text_source.h"

namespace pilum {

struct SampledRow : RawRow {
  std::vector<CellKind> kinds;  // of each cell

  bool IsSpaced() const;  // whether a space follows each delimiter

  bool Has(CellKind kind) const {
    return std::find(kinds.begin(), kinds.end(), kind) != kinds.end();
  }
};

struct TableTop {
  size_t first = 0;  // the table's first row; those above it are a title
  bool is_header = false;
};

// `rows` are the first of source.text() that are not blank, and at least one has `num_columns`.
Result<TableTop> FindTableTop(std::span<const SampledRow> rows, size_t num_columns,
                              const TextSource& source, const ImportOptions& options);

}  // namespace pilum
