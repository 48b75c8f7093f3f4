// A UTF-8 text file, perhaps compressed, read a block of whole lines at a time.
#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/util/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/status.h"

namespace pilum {

inline constexpr size_t kMaxLineBytes = size_t{64} << 20;

// By the last extension of `path`: .gz, .bz2, .zst or .lz4.
arrow::Compression::type CompressionOf(std::string_view path);

class TextSource {
 public:
  // Reads the first block, without any byte-order mark.
  static Result<TextSource> Open(const std::string& path);

  // What is read and not yet consumed. It is valid UTF-8 and ends with a line break, which is added
  // if the file lacks it. Consume and ReadMore invalidate it.
  std::string_view text() const { return std::string_view(buffer_).substr(0, ready_); }

  // Makes text() longer; false at the end of the file.
  Result<bool> ReadMore();
  void Consume(size_t size);

  // The number, from 1, of the line that holds text()[position].
  int64_t LineAt(size_t position) const;

 private:
  Status CheckEncoding(size_t from) const;

  std::shared_ptr<arrow::util::Codec> codec_;       // borrowed by the stream
  std::shared_ptr<arrow::io::InputStream> stream_;  // null at the end
  std::string buffer_;
  size_t ready_ = 0;
  int64_t first_line_ = 1;
};

// The position after the line break that ends the line at `position`.
size_t NextLine(std::string_view text, size_t position);

}  // namespace pilum
