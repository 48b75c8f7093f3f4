// Cuts normalized text into words.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "text/unicode.h"

namespace pilum {

// Scripts without spaces have no words to find. A row has each of their characters, and each pair
// of neighbours at the position of the first. A query asks for the pairs, or for a lone character.
enum class WordsOf { kRow, kQuery };

// Between the items of a list of texts. No phrase reaches across it.
inline constexpr char kTextBreak = '\x1e';

namespace words_internal {

inline constexpr auto kIsAsciiWordChar = [] {
  std::array<bool, 256> table = {};
  for (int c = 0; c < 128; ++c)
    table[c] = (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z');
  return table;
}();

inline bool IsAsciiWordChar(char c) { return kIsAsciiWordChar[static_cast<uint8_t>(c)]; }
inline bool IsBeyondAscii(char c) { return static_cast<uint8_t>(c) >= 0x80; }

// Moves past the character at `at` if it is beyond ASCII and of this class.
inline bool Skip(CharClass wanted, const char*& at, const char* end) {
  const char* next = at;
  if (at == end || !IsBeyondAscii(*at) || ClassOfChar(NextChar(next)) != wanted) return false;
  at = next;
  return true;
}

}  // namespace words_internal

// Calls emit(word, position) in order of position. A word may still have ASCII capitals and
// invisible characters.
template <typename Emit>
void ForEachWord(std::string_view text, WordsOf of, const Emit& emit) {
  using namespace words_internal;           // NOLINT(google-build-using-namespace)
  constexpr uint32_t kBreakPositions = 16;  // more than a phrase has stop words in a row
  const char* at = text.data();
  const char* const end = at + text.size();
  uint32_t position = 0;
  bool may_break = false;
  while (at < end) {
    const char* start = at;
    if (IsAsciiWordChar(*at) || Skip(CharClass::kWord, at, end)) {
      do {
        while (at < end && IsAsciiWordChar(*at)) ++at;
      } while (Skip(CharClass::kWord, at, end) || Skip(CharClass::kIgnored, at, end));
      emit(std::string_view(start, at), position++);
    } else if (Skip(CharClass::kUnspaced, at, end)) {
      for (bool is_first = true, goes_on = true; goes_on; is_first = false, ++position) {
        const std::string_view single(start, at);
        while (Skip(CharClass::kIgnored, at, end)) continue;
        const char* next = at;
        goes_on = Skip(CharClass::kUnspaced, at, end);
        if (of == WordsOf::kRow || (is_first && !goes_on)) emit(single, position);
        if (goes_on) emit(std::string_view(start, at), position);
        start = next;
      }
    } else {
      if (NextChar(at) == kTextBreak && std::exchange(may_break, false))
        position += kBreakPositions;
      continue;
    }
    may_break = true;
  }
}

}  // namespace pilum
