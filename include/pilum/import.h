// Reads vector and table files as one Arrow stream, ready for Dataset::Write or Dataset::Insert.
#pragma once

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace pilum {

// Whatever is left unset is worked out from the file, or refused if the file is ambiguous.
struct ImportOptions {
  // parquet, arrow, npy, fvecs, bvecs, ivecs, fbin, u8bin, i8bin, jsonl, csv or tsv; by default
  // the file's extension.
  std::optional<std::string> format;
  // The name for vectors that have none: those of an array file, or of one column per dimension.
  // By default the only vector column of `schema`, else "vector".
  std::optional<std::string> vector_column;
  // The schema of the dataset that the rows are for, if it exists. Text is read as its types.
  std::shared_ptr<arrow::Schema> schema;

  // For CSV and TSV
  std::optional<char> delimiter;
  std::optional<char> decimal;            // '.' or ','
  std::optional<int64_t> skip_rows;       // lines above the header
  std::optional<bool> header;             // whether the first row names the columns
  std::vector<std::string> text_columns;  // kept as text, whatever they look like
};

// Each path is a local file, a glob pattern or a folder. The `key=value` names of the folders
// below a folder or pattern become columns. Files are read one at a time, in bounded memory; the
// first sets the columns, and later ones convert to them as an append does. Errors name the file.
arrow::Result<std::shared_ptr<arrow::RecordBatchReader>> ReadFiles(
    const std::vector<std::string>& paths, const ImportOptions& options = {});

}  // namespace pilum
