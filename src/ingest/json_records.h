// The rows of a JSON or JSON Lines file as objects, a block at a time. Lines and arrays are
// streamed; a file that is one object is held in memory.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/json_shapes.h"
#include "ingest/text_stream.h"

namespace pilum {

struct JsonBlock {
  std::string text;
  std::vector<size_t> ends;    // of each record in `text`
  std::vector<int64_t> lines;  // where each starts in the file, if it is written there as one
  // The number of the first record, if lines alone may not tell them apart.
  std::optional<int64_t> first_row;

  std::string_view Record(size_t i) const;
  std::string PlaceOf(size_t i) const;  // such as "line 3"
};

class JsonRecords {
 public:
  // The values of `json_columns` are given as strings that hold their text.
  static Result<std::shared_ptr<JsonRecords>> Open(const InputFile& file,
                                                   const ImportOptions& options,
                                                   const std::set<std::string>& json_columns);

  // No records at the end of the file.
  Result<JsonBlock> Next();

  std::vector<std::string> skipped() const {
    return table_ ? table_->skipped : std::vector<std::string>();
  }

 private:
  Status FindLayout(bool may_be_document);
  Result<bool> ReadMore();
  Result<char> Peek();  // moves on to the next character that is not blank; 0 at the end
  Result<std::string_view> ValueHere(size_t limit);
  Result<bool> MoveToRecord();  // false at the end
  void Advance(size_t size);

  ImportOptions options_;
  std::set<std::string> json_columns_;
  TextStream stream_;
  std::string buffer_;
  size_t at_ = 0;
  int64_t line_ = 1;
  int64_t num_rows_ = 0;
  bool rows_in_arrays_ = false;
  bool array_is_open_ = false;
  std::optional<JsonTable> table_;  // borrows `buffer_`
};

}  // namespace pilum
