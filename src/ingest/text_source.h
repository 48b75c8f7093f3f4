// A text file, read a block of whole lines at a time.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "ingest/text_stream.h"

namespace pilum {

class TextSource {
 public:
  // Starts below `options.skip_rows`. The lines of `options.skip_lines` come blank.
  static Result<TextSource> Open(const InputFile& file, const ImportOptions& options);

  // What is read and not yet consumed. It is valid UTF-8 and ends with a line break, which is added
  // if the file lacks it. Consume and ReadMore invalidate it.
  std::string_view text() const { return std::string_view(buffer_).substr(0, ready_); }

  // Makes text() longer; false at the end of the file.
  Result<bool> ReadMore();
  void Consume(size_t size);

  // Moves on to the next block, having consumed this one; false at the end of the file.
  Result<bool> NextBlock();

  // The number, from 1, of the line that holds text()[position].
  int64_t LineAt(size_t position) const;

 private:
  void BlankSkippedLines(size_t from);
  Status CheckEncoding(size_t from) const;

  TextStream stream_;
  std::string buffer_;
  size_t ready_ = 0;
  int64_t first_line_ = 1;
  int64_t skip_rows_ = 0;
  std::set<int64_t> skip_lines_;
};

// The first line break or `mark` from `position` on, or else the end of the text.
size_t FindBreakOr(char mark, std::string_view text, size_t position);

// The position after the line break that ends the line at `position`.
size_t NextLine(std::string_view text, size_t position);

// The line at `position`, without its break.
std::string_view LineFrom(std::string_view text, size_t position);

}  // namespace pilum
