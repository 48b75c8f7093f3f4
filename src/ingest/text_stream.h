// The content of a file, decompressed and decoded, a piece at a time.
#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/util/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "ingest/input_file.h"
#include "pilum/import.h"

namespace pilum {

inline constexpr size_t kMaxRowBytes = size_t{64} << 20;
inline constexpr size_t kTextBlockBytes = size_t{1} << 20;

class TextStream {
 public:
  static Result<TextStream> Open(const InputFile& file, const ImportOptions& options);

  // Adds about `size` bytes to `buffer`, without any byte-order mark; false at the end of the file.
  Result<bool> Append(size_t size, std::string& buffer);

 private:
  std::shared_ptr<arrow::util::Codec> codec_;       // borrowed by the stream
  std::shared_ptr<arrow::io::InputStream> stream_;  // null at the end
  TextDecoder decode_;
  bool started_ = false;
};

// Whether this is UTF-8 with no zero byte, and the error for a line that is not.
bool IsText(std::string_view text);
Status NotText(int64_t line);

Status RowTooLong(int64_t line);

}  // namespace pilum
