// Sets of keys: what every comparison with constants comes down to.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "filter/keys.h"

namespace pilum {

// The smallest byte string above `key`.
inline std::string After(std::string_view key) { return std::string(key) += '\0'; }

// A union of ranges of keys.
class KeySet {
 public:
  static KeySet Range(std::string begin, std::string end);  // [begin, end)
  static KeySet From(std::string begin);
  static KeySet StartingWith(std::string prefix);
  static KeySet Of(std::vector<std::string> keys);
  static KeySet Union(std::span<const KeySet> sets);
  static KeySet Intersection(std::span<const KeySet> sets);
  KeySet Complement() &&;
  KeySet BehindByte(char first) const;  // each key with `first` before it, which is below 127

  // Ascending: the set is [cuts[0], cuts[1]), [cuts[2], cuts[3]) and so on. An odd number of them
  // leaves the last range open.
  const std::vector<std::string>& cuts() const { return cuts_; }
  std::vector<uint64_t> WordCuts() const;  // the same, if the keys are words

 private:
  static KeySet InAtLeast(std::span<const KeySet> sets, size_t count);
  void AddCut(std::string cut);

  std::vector<std::string> cuts_;
};

// Tests many keys against one set. Thread-safe.
class KeyMatcher {
 public:
  KeyMatcher(KeySet set, const KeyType& type);

  // Bit i says whether key i is in the set. A null's bit is arbitrary.
  std::vector<uint64_t> Match(const Keys& keys) const;

 private:
  std::vector<uint64_t> MatchWords(std::span<const uint64_t> words) const;
  std::vector<uint64_t> MatchViews(std::span<const std::string_view> views) const;

  KeySet set_;                   // unless the keys are words
  std::vector<uint64_t> words_;  // the cuts as words; for other keys, their leading words
};

}  // namespace pilum
