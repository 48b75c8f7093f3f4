// Reads vector and table files as one Arrow stream, ready for Dataset::Write or Dataset::Insert.
#pragma once

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pilum/table_options.h"

namespace pilum {

// How a cell that holds the delimiter or a line break is marked.
enum class Quoting {
  kDouble,     // "a ""b""", as in RFC 4180
  kSingle,     // 'it''s'
  kBackslash,  // "a \"b\"", or a\,b
  kPostgres,   // the text format of COPY: \t, \n, \\ and \N for null
  kNone,       // not at all; every character is text
};

enum class DateOrder { kDayMonthYear, kMonthDayYear, kYearMonthDay };

// Turns the next bytes of a file into UTF-8. The last call has no bytes.
using TextDecoder = std::function<arrow::Result<std::string>(std::string_view bytes)>;

// A file as the library of its format has read it: either `rows`, or `csv` for cells that have yet
// to be told apart into a title, a header and typed columns.
struct LibraryTable {
  std::shared_ptr<arrow::RecordBatchReader> rows;
  std::optional<int64_t> num_rows;
  std::shared_ptr<arrow::Buffer> csv;  // UTF-8, with commas and double quotes
  std::vector<std::string> skipped;    // what the file holds besides
};

// `path` is local. `part` names an array, group or sheet in it, or is empty.
using LibraryReader = std::function<arrow::Result<LibraryTable>(
    const std::string& path, const std::string& format, const std::string& part)>;

// Whatever is left unset is worked out from the files, or refused if they leave a doubt.
struct ImportOptions {
  std::optional<std::string> format;  // by default the file's extension
  // The name for vectors that have none: those of an array file, or of one column per dimension.
  // By default the only vector column of `schema`, else "vector". It may also name a column of
  // text, or give a path into a nested one, such as "body.data[0].embedding".
  std::optional<std::string> vector_column;
  // The schema of the dataset that the rows are for, if it exists. Text is read as its types.
  std::shared_ptr<arrow::Schema> schema;
  // As in the write. Under kError a bad vector is refused here, so that the message names its file.
  BadVectors on_bad_vectors = BadVectors::kError;
  // For Dataset::Upsert: tells a value that a row or file lacks from one that is null.
  bool mark_absent = false;
  StorageOptions storage_options;  // for s3:// paths
  // For hdf5, npz, safetensors and xlsx, and for labels in a .npy. The Python package has one.
  LibraryReader library_reader;

  // For text
  std::function<arrow::Result<TextDecoder>()> new_decoder;  // if it is not UTF-8
  std::optional<int64_t> skip_rows;                         // lines above the header
  std::vector<int64_t> skip_lines;                          // others to leave out, counted from 1
  std::vector<std::string> column_names;                    // of the first columns
  std::vector<std::string> text_columns;                    // kept as text, whatever they look like
  std::optional<DateOrder> date_order;

  // For CSV and TSV
  std::optional<char> delimiter;
  std::optional<char> decimal;  // '.' or ','
  std::optional<Quoting> quoting;
  std::optional<bool> header;  // whether the first row names the columns
};

// Each path is a file, a glob pattern or a folder, local or on s3://. Their columns and types are
// those of all the files together, and the `key=value` names of the folders below a folder or
// pattern become columns too. Files of vectors alone are joined row by row with files of labels.
// Rows are read one file at a time. Errors name the file.
//
// `skipped` gets one line for each file, title or other part of the input that gives no rows.
// With `options.schema`, a batch may have wider types than the stream's schema.
arrow::Result<std::shared_ptr<arrow::RecordBatchReader>> ReadFiles(
    const std::vector<std::string>& paths, const ImportOptions& options = {},
    std::vector<std::string>* skipped = nullptr);

}  // namespace pilum
