#include "ingest/text_source.h"

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/util/compression.h>
#include <arrow/util/utf8.h>

#include <algorithm>

#include "base/interrupt.h"
#include "ingest/text.h"

namespace pilum {
namespace {

constexpr size_t kTextBlockBytes = size_t{1} << 20;

}  // namespace

arrow::Compression::type CompressionOf(std::string_view path) {
  const std::string lower = ToLower(path);
  if (lower.ends_with(".gz")) return arrow::Compression::GZIP;
  if (lower.ends_with(".bz2")) return arrow::Compression::BZ2;
  if (lower.ends_with(".zst")) return arrow::Compression::ZSTD;
  return lower.ends_with(".lz4") ? arrow::Compression::LZ4_FRAME : arrow::Compression::UNCOMPRESSED;
}

size_t NextLine(std::string_view text, size_t position) {
  while (position < text.size() && text[position] != '\n' && text[position] != '\r') ++position;
  return std::min(position + (text.substr(position).starts_with("\r\n") ? 2 : 1), text.size());
}

Result<TextSource> TextSource::Open(const std::string& path) {
  TextSource source;
  ARROW_ASSIGN_OR_RAISE(source.stream_, arrow::io::ReadableFile::Open(path));
  if (CompressionOf(path) != arrow::Compression::UNCOMPRESSED) {
    ARROW_ASSIGN_OR_RAISE(source.codec_, arrow::util::Codec::Create(CompressionOf(path)));
    ARROW_ASSIGN_OR_RAISE(source.stream_, arrow::io::CompressedInputStream::Make(
                                              source.codec_.get(), source.stream_));
  }
  ARROW_RETURN_NOT_OK(source.ReadMore());
  if (source.text().starts_with("\xef\xbb\xbf")) source.Consume(3);
  return source;
}

Result<bool> TextSource::ReadMore() {
  const size_t before = ready_;
  while (ready_ == before && stream_ != nullptr) {
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    const size_t size = buffer_.size();
    if (size > kMaxLineBytes) {
      return InvalidInput("line ", first_line_, " starts a row of more than ", kMaxLineBytes >> 20,
                          " MiB, or a quote that is never closed");
    }
    // Doubling keeps the cost of a long row, which is parsed again each time, linear.
    const auto wanted = static_cast<int64_t>(std::max(size, kTextBlockBytes));
    ARROW_ASSIGN_OR_RAISE(const auto read, stream_->Read(wanted));
    buffer_ += std::string_view(*read);
    if (read->size() == 0) {
      stream_ = nullptr;
      if (size > ready_ && buffer_.back() != '\n') buffer_ += '\n';
      ready_ = buffer_.size();
    } else {
      // A last '\r' may be the first half of a line break.
      const size_t usable = buffer_.size() - (buffer_.back() == '\r' ? 1 : 0);
      ready_ = std::string_view(buffer_).substr(0, usable).find_last_of("\r\n") + 1;
    }
  }
  ARROW_RETURN_NOT_OK(CheckEncoding(before));
  return ready_ > before;
}

Status TextSource::CheckEncoding(size_t from) const {
  const auto is_text = [](std::string_view part) {
    return arrow::util::ValidateUTF8(part) && part.find('\0') == std::string_view::npos;
  };
  arrow::util::InitializeUTF8();
  if (is_text(text().substr(from))) return Status::OK();
  while (is_text(text().substr(from, NextLine(text(), from) - from))) from = NextLine(text(), from);
  return InvalidInput("line ", LineAt(from),
                      " is not UTF-8 text, or has a zero byte; save the file as UTF-8");
}

void TextSource::Consume(size_t size) {
  first_line_ = LineAt(size);
  buffer_.erase(0, size);
  ready_ -= size;
}

int64_t TextSource::LineAt(size_t position) const {
  const std::string_view before = text().substr(0, position);
  constexpr size_t kEnd = std::string_view::npos;
  int64_t line = first_line_;
  for (size_t at = before.find('\n'); at != kEnd; at = before.find('\n', at + 1)) ++line;
  for (size_t at = before.find('\r'); at != kEnd; at = before.find('\r', at + 1)) {
    if (buffer_[at + 1] != '\n') ++line;
  }
  return line;
}

}  // namespace pilum
