#include "filter/json_order.h"

#include <arrow/array/builder_binary.h>

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/json_scan.h"
#include "filter/json_spelling.h"
#include "filter/json_writer.h"
#include "filter/keys.h"
#include "filter/temporal.h"

namespace pilum {
namespace {

std::string WordKey(uint64_t word) { return {WordToBytes(word).data(), kWordBytes}; }

// Integers that round to the same float are told apart by what that leaves over.
std::string NumberSortKey(std::string_view number) {
  const double real = JsonReal(number);
  const char* const end = number.data() + number.size();
  Int128 rest = 0;
  const bool negative = number.starts_with('-');
  uint64_t size = 0;
  const auto read = std::from_chars(number.data() + (negative ? 1 : 0), end, size);
  if (read.ptr == end && read.ec == std::errc()) {
    rest = (negative ? -Int128{size} : Int128{size}) - static_cast<Int128>(real);
  }
  return WordKey(FloatWord(real)) + WordKey(SignedWord(static_cast<int64_t>(rest)));
}

// The first byte orders the kinds.
std::string ScalarSortKey(std::string_view value, std::string& scratch) {
  if (value == "true" || value == "false") return '0' + std::string(value);
  if (!value.starts_with('"')) return '1' + NumberSortKey(value);
  const std::string_view text = json::Unescape(value, scratch);
  if (LooksLikeWrittenValue(text)) {
    if (const Result<Constant> time = ParseTimestamp(text); time.ok()) {
      return '2' + WordKey(SignedWord(static_cast<int64_t>(time->integer >> 64))) +
             WordKey(static_cast<uint64_t>(time->integer));
    }
  }
  return '3' + std::string(text);
}

}  // namespace

Result<std::shared_ptr<arrow::Array>> JsonSortKeys(const arrow::Array& values) {
  const Keys texts(*values.data());
  arrow::LargeBinaryBuilder keys;
  std::string scratch;
  for (size_t row = 0; row < texts.size(); ++row) {
    const std::string_view value = texts.is_valid(row) ? json::Trimmed(texts.views()[row]) : "null";
    if (value.starts_with('[') || value.starts_with('{')) {
      return InvalidInput("cannot order by JSON arrays or objects; order by a path into them");
    }
    ARROW_RETURN_NOT_OK(value == "null" ? keys.AppendNull()
                                        : keys.Append(ScalarSortKey(value, scratch)));
  }
  return keys.Finish();
}

}  // namespace pilum
