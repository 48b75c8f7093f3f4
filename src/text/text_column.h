// Reads a column of texts, or of lists of texts.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string_view>
#include <vector>

#include "table/snapshot.h"

namespace pilum {

bool HoldsText(const arrow::DataType& type);

// InvalidInput unless the column exists and holds text.
Status CheckTextColumn(const Snapshot& snapshot, const std::string& column);

// The texts of some consecutive rows.
struct TextChunk {
  std::vector<std::string_view> texts;  // that of a null row points nowhere
  int64_t bytes = 0;
  std::vector<std::shared_ptr<const void>> owners;
};

class TextReader {
 public:
  static Result<TextReader> Open(const Snapshot& snapshot, const std::string& column,
                                 const RowSet& rows);

  // The next rows, up to the one that reaches either limit. None at the end.
  Result<TextChunk> Read(int64_t max_rows, int64_t max_bytes);

 private:
  Result<bool> NextBatch();

  std::string column_;
  std::shared_ptr<arrow::RecordBatchReader> batches_;
  std::shared_ptr<arrow::Array> batch_;  // of either kind of string
  int64_t next_ = 0;
};

}  // namespace pilum
