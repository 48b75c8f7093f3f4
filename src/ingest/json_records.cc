#include "ingest/json_records.h"

#include <algorithm>

#include "base/interrupt.h"
#include "base/json_scan.h"
#include "ingest/json_row.h"
#include "ingest/json_text.h"
#include "ingest/text.h"

namespace pilum {
namespace {

constexpr size_t kMaxJsonObjectBytes = size_t{2} << 30;

}  // namespace

std::string_view JsonBlock::Record(size_t i) const {
  const size_t begin = i == 0 ? 0 : ends[i - 1];
  return Trim(std::string_view(text).substr(begin, ends[i] - begin));
}

std::string JsonBlock::PlaceOf(size_t i) const {
  const std::string line = lines.empty() ? "" : Concat("line ", lines[i]);
  if (!first_row) return line;
  return Concat(line, line.empty() ? "" : ", ", "row ", *first_row + static_cast<int64_t>(i));
}

Result<std::shared_ptr<JsonRecords>> JsonRecords::Open(const InputFile& file,
                                                       const ImportOptions& options,
                                                       const std::set<std::string>& json_columns) {
  auto records = std::make_shared<JsonRecords>();
  records->options_ = options;
  records->json_columns_ = json_columns;
  ARROW_ASSIGN_OR_RAISE(records->stream_, TextStream::Open(file, options));
  ARROW_RETURN_NOT_OK(records->FindLayout(file.format == "json"));
  return records;
}

Status JsonRecords::FindLayout(bool may_be_document) {
  ARROW_ASSIGN_OR_RAISE(const char first, Peek());
  if (first == '[') {
    const std::string_view inner = Trim(std::string_view(buffer_).substr(at_ + 1));
    const std::string_view row_starts = may_be_document ? "{]n[\"" : "{";
    rows_in_arrays_ = !inner.empty() && row_starts.find(inner[0]) != std::string::npos;
  }
  if (first != '{' || !may_be_document) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const std::string_view value, ValueHere(kMaxJsonObjectBytes));
  const size_t size = value.size();
  const auto rest = [&] { return Trim(std::string_view(buffer_).substr(at_ + size)); };
  for (bool more = true; more && rest().empty();) {
    ARROW_ASSIGN_OR_RAISE(more, stream_.Append(kTextBlockBytes, buffer_));
  }
  if (!rest().empty()) return Status::OK();
  return TableInJsonObject(std::string_view(buffer_).substr(at_, size), options_)
      .Value(&table_.emplace());
}

Result<bool> JsonRecords::ReadMore() {
  buffer_.erase(0, std::exchange(at_, 0));
  // Doubling keeps the cost of a long value, which is searched again each time, linear.
  return stream_.Append(std::max(buffer_.size(), kTextBlockBytes), buffer_);
}

void JsonRecords::Advance(size_t size) {
  line_ += std::count(&buffer_[at_], &buffer_[at_ + size], '\n');
  at_ += size;
}

Result<char> JsonRecords::Peek() {
  while (true) {
    const bool left_out =
        line_ <= options_.skip_rows.value_or(0) ||
        std::count(options_.skip_lines.begin(), options_.skip_lines.end(), line_) > 0;
    if (at_ == buffer_.size()) {
      ARROW_ASSIGN_OR_RAISE(const bool more, ReadMore());
      if (!more) return '\0';
    } else if (left_out || IsBlank(buffer_[at_])) {
      Advance(1);
    } else if (buffer_[at_] == '\0' || static_cast<unsigned char>(buffer_[at_]) >= 0xfe) {
      return NotText(line_);
    } else {
      return buffer_[at_];
    }
  }
}

Result<std::string_view> JsonRecords::ValueHere(size_t limit) {
  for (bool more = true;;) {
    const size_t end = json::EndOfValue(buffer_, at_);
    if (std::min(end, buffer_.size()) - at_ > limit) {
      if (limit == kMaxRowBytes) return RowTooLong(line_);
      return InvalidInput("a file that is one JSON object may take ", limit >> 30,
                          " GiB; save it as ", "JSON Lines, or as an array of records");
    }
    const bool may_go_on =
        end == buffer_.size() && std::string_view("{[\"").find(buffer_[at_]) == std::string::npos;
    if (end != std::string::npos && !may_go_on)
      return std::string_view(buffer_).substr(at_, end - at_);
    if (!more) {
      return InvalidInput("line ", line_,
                          ": the value that starts here never ends; a bracket or a ",
                          "quote is missing, or the file is truncated");
    }
    ARROW_ASSIGN_OR_RAISE(more, ReadMore());
  }
}

Result<bool> JsonRecords::MoveToRecord() {
  for (bool after_item = array_is_open_;;) {
    ARROW_ASSIGN_OR_RAISE(const char next, Peek());
    if (next == '\0' && !array_is_open_) return false;
    if (next == '\0')
      return InvalidInput("line ", line_, ": the array never ends; the file may be truncated");
    if (array_is_open_ && next == ']') {
      array_is_open_ = after_item = false;
    } else if (after_item && next == ',') {
      after_item = false;
    } else if (rows_in_arrays_ && !array_is_open_ && next == '[') {
      array_is_open_ = true;
    } else if (array_is_open_ ? !after_item && next != ',' : next == '{' || next == '[') {
      return true;
    } else {
      return InvalidInput(
          "line ", line_, " has ", Quoted(std::string_view(buffer_).substr(at_)), " where ",
          after_item ? "a comma" : "a row such as {\"id\": 1, \"vector\": [0.1, 0.2]}",
          " should be; mend it, or list it in skip_lines");
    }
    Advance(1);
  }
}

Result<JsonBlock> JsonRecords::Next() {
  ARROW_RETURN_NOT_OK(CheckInterrupt());
  JsonBlock block;
  if (table_ || rows_in_arrays_) block.first_row = num_rows_;
  while (block.text.size() < kTextBlockBytes) {
    std::string record;
    if (table_) {
      if (static_cast<size_t>(num_rows_) == table_->num_rows) break;
      ARROW_ASSIGN_OR_RAISE(record, table_->record(static_cast<size_t>(num_rows_)));
    } else {
      ARROW_ASSIGN_OR_RAISE(const bool more, MoveToRecord());
      if (!more) break;
      ARROW_ASSIGN_OR_RAISE(const std::string_view value, ValueHere(kMaxRowBytes));
      const Status made = AsJsonRecord(value, options_).Value(&record);
      if (!made.ok()) return InvalidInput("line ", line_, ": ", made.message());
      block.lines.push_back(line_);
      Advance(value.size());
    }
    if (!IsText(record)) return NotText(table_ ? line_ : block.lines.back());
    ARROW_ASSIGN_OR_RAISE(record, WithObjectsAsStored(std::move(record), options_, json_columns_));
    (block.text += record) += '\n';
    block.ends.push_back(block.text.size());
    ++num_rows_;
  }
  return block;
}

}  // namespace pilum
