#include "ingest/text_source.h"

#include <algorithm>

namespace pilum {

size_t FindBreakOr(char mark, std::string_view text, size_t position) {
  // Each search is for one character, which is fast, and none runs far past another's find.
  constexpr size_t kWindow = 256;
  for (; position < text.size(); position += kWindow) {
    std::string_view window = text.substr(position, kWindow);
    for (const char end : {mark, '\n', '\r'}) window = window.substr(0, window.find(end));
    if (window.size() < kWindow) return position + window.size();
  }
  return text.size();
}

std::string_view LineFrom(std::string_view text, size_t position) {
  return text.substr(position, FindBreakOr('\n', text, position) - position);
}

size_t NextLine(std::string_view text, size_t position) {
  position += LineFrom(text, position).size();
  return std::min(position + (text.substr(position).starts_with("\r\n") ? 2 : 1), text.size());
}

Result<TextSource> TextSource::Open(const InputFile& file, const ImportOptions& options) {
  TextSource source;
  ARROW_ASSIGN_OR_RAISE(source.stream_, TextStream::Open(file, options));
  source.skip_rows_ = options.skip_rows.value_or(0);
  source.skip_lines_.insert(options.skip_lines.begin(), options.skip_lines.end());
  for (bool more = true; more && source.text().empty();) {
    ARROW_ASSIGN_OR_RAISE(more, source.ReadMore());
    size_t at = 0;
    for (int64_t line = source.first_line_; line <= source.skip_rows_ && at < source.ready_;
         ++line) {
      at = NextLine(source.text(), at);
    }
    source.Consume(at);
  }
  return source;
}

Result<bool> TextSource::ReadMore() {
  const size_t before = ready_;
  for (bool more = true; more && ready_ == before;) {
    // Doubling keeps the cost of a long row, which is parsed again each time, linear.
    const size_t wanted = std::clamp(buffer_.size(), kTextBlockBytes, kMaxRowBytes / 4);
    ARROW_ASSIGN_OR_RAISE(more, stream_.Append(wanted, buffer_));
    if (buffer_.size() - before > kMaxRowBytes && LineFrom(buffer_, before).size() > kMaxRowBytes) {
      return RowTooLong(LineAt(before));
    }
    if (more) {
      // A last '\r' may be the first half of a line break.
      const size_t usable = buffer_.size() - (buffer_.back() == '\r' ? 1 : 0);
      ready_ = std::string_view(buffer_).substr(0, usable).find_last_of("\r\n") + 1;
    } else {
      if (buffer_.size() > ready_ && buffer_.back() != '\n') buffer_ += '\n';
      ready_ = buffer_.size();
    }
  }
  BlankSkippedLines(before);
  ARROW_RETURN_NOT_OK(CheckEncoding(before));
  return ready_ > before;
}

Result<bool> TextSource::NextBlock() {
  Consume(ready_);
  return ReadMore();
}

void TextSource::BlankSkippedLines(size_t from) {
  if (skip_lines_.empty() && first_line_ > skip_rows_) return;
  for (int64_t line = LineAt(from); from < ready_; ++line, from = NextLine(text(), from)) {
    if (line > skip_rows_ && !skip_lines_.contains(line)) continue;
    std::fill_n(&buffer_[from], LineFrom(text(), from).size(), ' ');
  }
}

Status TextSource::CheckEncoding(size_t from) const {
  if (IsText(text().substr(from))) return Status::OK();
  while (IsText(LineFrom(text(), from))) from = NextLine(text(), from);
  return NotText(LineAt(from));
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
