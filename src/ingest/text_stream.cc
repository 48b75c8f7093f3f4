#include "ingest/text_stream.h"

#include <arrow/buffer.h>
#include <arrow/io/buffered.h>
#include <arrow/io/compressed.h>
#include <arrow/util/compression.h>
#include <arrow/util/utf8.h>

#include "base/interrupt.h"
#include "ingest/file_formats.h"

namespace pilum {
namespace {

constexpr int64_t kRemoteReadBytes = int64_t{8} << 20;  // each read is a request

}  // namespace

Result<TextStream> TextStream::Open(const InputFile& file, const ImportOptions& options) {
  TextStream text;
  ARROW_ASSIGN_OR_RAISE(text.stream_, file.open());
  if (file.is_remote()) {
    ARROW_ASSIGN_OR_RAISE(text.stream_,
                          arrow::io::BufferedInputStream::Create(
                              kRemoteReadBytes, arrow::default_memory_pool(), text.stream_));
  }
  if (const auto kind = CompressionOf(file.path); kind != arrow::Compression::UNCOMPRESSED) {
    ARROW_ASSIGN_OR_RAISE(text.codec_, arrow::util::Codec::Create(kind));
    ARROW_ASSIGN_OR_RAISE(text.stream_,
                          arrow::io::CompressedInputStream::Make(text.codec_.get(), text.stream_));
  }
  if (options.new_decoder) {
    ARROW_ASSIGN_OR_RAISE(text.decode_, options.new_decoder());
  }
  return text;
}

Result<bool> TextStream::Append(size_t size, std::string& buffer) {
  const size_t before = buffer.size();
  while (buffer.size() == before && stream_ != nullptr) {
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    ARROW_ASSIGN_OR_RAISE(const auto read, stream_->Read(static_cast<int64_t>(size)));
    if (read->size() == 0) stream_ = nullptr;
    if (decode_) {
      ARROW_ASSIGN_OR_RAISE(const std::string decoded, decode_(std::string_view(*read)));
      buffer += decoded;
    } else {
      buffer += std::string_view(*read);
    }
    if (!started_ && buffer.compare(before, 3, "\xef\xbb\xbf") == 0) buffer.erase(before, 3);
    started_ = true;
  }
  return buffer.size() > before;
}

bool IsText(std::string_view text) {
  arrow::util::InitializeUTF8();
  return arrow::util::ValidateUTF8(text) && text.find('\0') == std::string_view::npos;
}

Status NotText(int64_t line) {
  return InvalidInput("line ", line, " is not UTF-8 text, or has a zero byte; set encoding to the ",
                      "file's, such as 'utf-16' or 'cp1252'");
}

Status RowTooLong(int64_t line) {
  return InvalidInput("line ", line, " starts a row of more than ", kMaxRowBytes >> 20,
                      " MiB, which is the limit, or has a quote that is never closed");
}

}  // namespace pilum
