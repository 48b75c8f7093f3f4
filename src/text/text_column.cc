#include "text/text_column.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "table/index_path.h"
#include "table/scan.h"
#include "text/words.h"

namespace pilum {
namespace {

// Normalizing can make a text several times as long, and its positions must fit 32 bits.
constexpr size_t kMaxTextBytes = size_t{256} << 20;

std::string_view TextAt(const arrow::Array& texts, int64_t i) {
  if (texts.IsNull(i)) return {};
  const std::string_view text = texts.type_id() == arrow::Type::STRING
                                    ? static_cast<const arrow::StringArray&>(texts).GetView(i)
                                    : static_cast<const arrow::LargeStringArray&>(texts).GetView(i);
  return text.empty() ? "" : text;
}

template <typename Lists>
Result<std::shared_ptr<arrow::Array>> JoinItems(const arrow::Array& array) {
  const auto& lists = static_cast<const Lists&>(array);
  arrow::LargeStringBuilder builder;
  std::string joined;
  for (int64_t row = 0; row < lists.length(); ++row) {
    joined.clear();
    for (int64_t i = 0; i < lists.value_length(row); ++i) {
      joined.append(TextAt(*lists.values(), lists.value_offset(row) + i)).push_back(kTextBreak);
    }
    ARROW_RETURN_NOT_OK(lists.IsNull(row) ? builder.AppendNull() : builder.Append(joined));
  }
  return builder.Finish();
}

}  // namespace

bool HoldsText(const arrow::DataType& type) {
  return arrow::is_string(arrow::is_var_length_list(type.id()) && type.id() != arrow::Type::MAP
                              ? type.field(0)->type()->id()
                              : type.id());
}

Status CheckTextColumn(const Snapshot& snapshot, const std::string& column) {
  if (const auto path = FindIndexedPath(snapshot, column); path.ok() && !path->steps.empty()) {
    return InvalidInput("keyword search takes a column, not the path '", column,
                        "'; add_columns can copy a path's text into a column");
  }
  ARROW_ASSIGN_OR_RAISE(const int position, snapshot.FindColumn(column));
  const arrow::DataType& type = *snapshot.schema()->field(position)->type();
  if (HoldsText(type)) return Status::OK();
  return InvalidInput("column '", column, "' has type ", type.ToString(),
                      "; keyword search takes strings or lists of strings");
}

Result<TextReader> TextReader::Open(const Snapshot& snapshot, const std::string& column,
                                    const RowSet& rows) {
  ARROW_RETURN_NOT_OK(CheckTextColumn(snapshot, column));
  TextReader reader;
  reader.column_ = column;
  ARROW_ASSIGN_OR_RAISE(reader.batches_,
                        ScanRows(snapshot, rows, {.columns = std::vector{column}}));
  return reader;
}

Result<bool> TextReader::NextBatch() {
  ARROW_ASSIGN_OR_RAISE(const auto rows, batches_->Next());
  next_ = 0;
  batch_ = rows == nullptr ? nullptr : rows->column(0);
  if (batch_ == nullptr) return false;
  if (batch_->type_id() == arrow::Type::LIST) {
    ARROW_ASSIGN_OR_RAISE(batch_, JoinItems<arrow::ListArray>(*batch_));
  } else if (batch_->type_id() == arrow::Type::LARGE_LIST) {
    ARROW_ASSIGN_OR_RAISE(batch_, JoinItems<arrow::LargeListArray>(*batch_));
  }
  return true;
}

Result<TextChunk> TextReader::Read(int64_t max_rows, int64_t max_bytes) {
  TextChunk chunk;
  while (std::ssize(chunk.texts) < max_rows && chunk.bytes < max_bytes) {
    if (batch_ == nullptr || next_ == batch_->length()) {
      ARROW_ASSIGN_OR_RAISE(const bool more, NextBatch());
      if (!more) break;
      continue;
    }
    if (chunk.owners.empty() || chunk.owners.back() != batch_) chunk.owners.push_back(batch_);
    const std::string_view text = chunk.texts.emplace_back(TextAt(*batch_, next_++));
    if (text.size() > kMaxTextBytes) {
      return InvalidInput("column '", column_, "' has a text of ", text.size(),
                          " bytes; keyword search takes at most 256 MiB a row");
    }
    chunk.bytes += std::ssize(text);
  }
  return chunk;
}

}  // namespace pilum
