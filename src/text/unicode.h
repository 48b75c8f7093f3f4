// What the analyzer needs of Unicode. The tables are Arrow's.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/status.h"

namespace pilum {

// Brings each text that is not plain ASCII to the form NFKC and folds its case; the views then
// point into the result. In a text that is not UTF-8, all bytes beyond ASCII become spaces.
Result<std::shared_ptr<arrow::Array>> NormalizeTexts(std::span<std::string_view> texts);

enum class CharClass : uint8_t {
  kSeparator,
  kWord,      // a letter, digit or mark
  kUnspaced,  // the same, of a script that does not part its words by spaces
  kIgnored,   // invisible, such as a soft hyphen
};

// The rest is for text that has been through NormalizeTexts.

// Reads the character at `at`, and moves past it.
inline char32_t NextChar(const char*& at) {
  const auto lead = static_cast<uint8_t>(*at++);
  if (lead < 0x80) return lead;
  const int more = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
  char32_t code = lead & (0x3F >> more);
  for (int i = 0; i < more; ++i) code = (code << 6) | (*at++ & 0x3F);
  return code;
}

CharClass ClassOfChar(char32_t code);  // beyond ASCII

// Appends a word in lower case, without its invisible characters.
void AppendFolded(std::string_view word, std::string& out);

// Takes the accents off Latin and Greek letters and ё, and the vowel points off Hebrew and Arabic.
std::string WithoutAccents(std::string_view word);

}  // namespace pilum
