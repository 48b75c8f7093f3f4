// Works out how a CSV or TSV file is laid out, from its first rows.
#pragma once

#include <string>
#include <vector>

#include "ingest/csv_rows.h"
#include "ingest/text_source.h"
#include "pilum/import.h"

namespace pilum {

struct CsvDialect {
  CsvSyntax syntax;
  int num_columns = 0;
  bool spaced = false;              // a space follows each delimiter, and is not part of the cell
  std::vector<std::string> header;  // trimmed, else as written; empty if there is none
  std::vector<std::string> titles;  // a note for each line that is passed over as one
};

// Consumes the title and the header, so that `source` is left at the first row of data.
Result<CsvDialect> ReadCsvDialect(TextSource& source, const ImportOptions& options);

}  // namespace pilum
