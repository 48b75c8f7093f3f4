// Cuts SQL text into tokens.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pilum {

struct Token {
  enum class Kind : uint8_t {
    kEnd,
    kWord,  // a keyword or a bare name
    kQuotedName,
    kString,
    kNumber,
    kParameter,  // ?, :name, $name or $1
    kSymbol,
    kInvalid,  // `text` says what is wrong
  };

  Kind kind = Kind::kEnd;
  size_t offset = 0;
  std::string_view text;  // as written, with any quotes
};

// The first token at or after `offset`.
Token ReadToken(std::string_view sql, size_t offset);

// What a string or a quoted name stands for. A doubled quote is one quote; a backslash is itself.
std::string Unquote(std::string_view text);

}  // namespace pilum
