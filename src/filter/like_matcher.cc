#include "filter/like_matcher.h"

#include <algorithm>

#include "base/interrupt.h"

namespace pilum {
namespace {

constexpr size_t kByteValues = 256;
constexpr size_t kBytesBetweenInterrupts = 1024;

bool ContinuesCharacter(size_t byte) { return (byte & 0xC0) == 0x80; }

uint64_t StateBit(size_t state) { return uint64_t{1} << (state % 64); }

}  // namespace

LikeMatcher::LikeMatcher(std::span<const int> tokens)
    : last_(tokens.size() - std::ranges::count(tokens, kAnyText)),
      words_(last_ / 64 + 1),
      entered_(kByteValues * words_),
      any_text_(words_),
      any_tail_(words_) {
  size_t state = 0;
  for (const int token : tokens) {
    if (token != kAnyText) ++state;
    const size_t word = state / 64;
    if (token >= 0) {
      entered_[token * words_ + word] |= StateBit(state);
      continue;
    }
    any_tail_[word] |= StateBit(state);
    if (token == kAnyText) any_text_[word] |= StateBit(state);
    for (size_t byte = 0; token == kAnyCharacter && byte < kByteValues; ++byte) {
      if (!ContinuesCharacter(byte)) entered_[byte * words_ + word] |= StateBit(state);
    }
  }
}

Result<bool> LikeMatcher::Matches(std::string_view text, std::vector<uint64_t>& states) const {
  if (text.size() < last_) return false;
  states.assign(words_, 0);
  states[0] = 1;
  size_t begin = 0;  // only the words from here to `end` count
  size_t end = 1;
  const uint64_t settled = any_text_.back() & StateBit(last_);
  for (size_t i = 0; i < text.size() && begin < end && (states.back() & settled) == 0; ++i) {
    if ((i + 1) % kBytesBetweenInterrupts == 0) ARROW_RETURN_NOT_OK(CheckInterrupt());
    const auto byte = static_cast<uint8_t>(text[i]);
    const uint64_t* entered = &entered_[byte * words_];
    const uint64_t* kept = ContinuesCharacter(byte) ? any_tail_.data() : any_text_.data();
    const size_t stop = std::min(end + 1, words_);
    uint64_t carry = 0;
    end = begin;
    for (size_t word = begin; word < stop; ++word) {
      const uint64_t before = states[word];
      const uint64_t after = ((before << 1 | carry) & entered[word]) | (before & kept[word]);
      states[word] = after;
      carry = before >> 63;
      if (after != 0) end = word + 1;
      if ((after & any_text_[word]) != 0) begin = word;
    }
  }
  return (states.back() & StateBit(last_)) != 0;
}

}  // namespace pilum
