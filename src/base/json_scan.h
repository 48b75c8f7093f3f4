// Finds values in JSON text without parsing the rest. It is safe on any bytes and at any depth, but
// checks nothing: malformed text gives some part of itself, or nothing.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace pilum::json {

// The end of the value that starts at `at`; npos if the text ends inside a string or brackets.
// A number or a word may end with the text.
size_t EndOfValue(std::string_view text, size_t at);

// Without the white space around it.
std::string_view Trimmed(std::string_view text);

// Reads the members of an object or the items of an array. Any other value has none.
class PartReader {
 public:
  explicit PartReader(std::string_view value);

  bool Next();
  std::string_view key() const { return key_; }  // in its quotes; empty in an array
  std::string_view value() const { return value_; }

 private:
  bool Take(std::string_view& token);

  std::string_view text_;
  size_t at_ = 0;  // of the bracket, comma or colon before the next token
  std::string_view key_;
  std::string_view value_;
};

// The text of a string, without its quotes and escapes. It may lie in `scratch`. Half a surrogate
// pair becomes U+FFFD.
std::string_view Unescape(std::string_view string, std::string& scratch);

// The reverse.
void AppendString(std::string_view text, std::string& out);
std::string ToString(std::string_view text);

}  // namespace pilum::json
