// Writes typed values as JSON, both for SQL and for a column that becomes JSON. The spelling is
// that of python/pilum/_dicts.py.
#pragma once

#include <arrow/array/array_base.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "filter/constant.h"
#include "filter/keys.h"

namespace pilum {

// Structs and maps become objects, without a struct's null fields. Dates and times become text in
// ISO 8601, with the offset of their zone, and UUIDs their text.
class JsonWriter {
 public:
  struct Options {
    // Whether bytes, durations, NaN and infinities are refused. If not, an infinity is 1e999 and
    // the others are null.
    bool strict = false;
    // Strips encodings from an array, at each depth. Stored columns have none.
    Result<std::shared_ptr<arrow::Array>> (*unwrap)(const std::shared_ptr<arrow::Array>&) = nullptr;
  };

  static Result<JsonWriter> Make(std::shared_ptr<arrow::Array> values, const Options& options);

  // Appends nothing for a null.
  Status Write(int64_t row, std::string& out) const;

 private:
  Status AddChild(const std::shared_ptr<arrow::Array>& values, const Options& options);
  Status AddChildrenOfLists(const Options& options);
  Status AddChildrenOfUnion(const Options& options);

  Status WriteFields(int64_t row, std::string& out) const;
  Status WriteItems(int64_t row, std::string& out) const;
  Status WriteScalar(int64_t row, std::string& out) const;
  Status WriteTime(int64_t row, std::string& out) const;
  Status CannotHold(std::string_view what) const;

  std::shared_ptr<arrow::Array> array_;
  bool strict_ = false;
  int64_t first_ = 0;  // the position of the first value among all of its parent's items

  // For values that have parts:
  arrow::ArraySpan span_;
  std::vector<JsonWriter> children_;  // a map has two: its keys and its values
  std::vector<std::string> names_;    // of a struct's fields, in quotes and with a colon

  // For the others:
  std::optional<KeyType> type_;
  std::optional<Keys> keys_;
  std::optional<Keys> clocks_;  // what the clocks of a timestamp's zone show
};

// Whether a string has the very form in which a date, a time, a timestamp or a UUID is written.
bool LooksLikeWrittenValue(std::string_view text);

// YYYY-MM-DD, of a day since 1970. Nothing for a year that is not 1 to 9999.
std::optional<std::string> SpellDate(Int128 day);

}  // namespace pilum
