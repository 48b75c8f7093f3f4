// Matches text against a LIKE pattern in one pass.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace pilum {

// An automaton with a bit for each state, in which state i has matched i bytes of the pattern. The
// states before a % that was reached are dropped, so a byte of text costs a step for each 64 bytes
// between two %, at most.
class LikeMatcher {
 public:
  // A token is one of these, or a byte.
  static constexpr int kAnyText = -1;
  static constexpr int kAnyCharacter = -2;

  explicit LikeMatcher(std::span<const int> tokens);

  // `states` is scratch space. It fails only when it is interrupted.
  Result<bool> Matches(std::string_view text, std::vector<uint64_t>& states) const;

 private:
  size_t last_;                     // the state that accepts
  size_t words_;                    // in a set of states
  std::vector<uint64_t> entered_;   // for each byte, the states that it leads into
  std::vector<uint64_t> any_text_;  // the states that every byte keeps
  std::vector<uint64_t> any_tail_;  // those that the later bytes of a character keep
};

}  // namespace pilum
