// A hash table from strings to numbers, made for the one look-up that every word of a build costs.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"

namespace pilum {

class WordTable {
 public:
  size_t bytes() const { return slots_.size() * sizeof(Slot) + long_words_.capacity(); }

  // The number of `word`, which is not empty. make() gives that of a new one.
  template <typename Make>
  uint32_t Find(std::string_view word, const Make& make) {
    const uint64_t key = KeyOf(word);
    size_t i = Home(key);
    for (; slots_[i].key != 0; i = (i + 1) & (slots_.size() - 1)) {
      if (slots_[i].key == key && (word.size() <= kShort || IsAt(slots_[i].offset, word))) {
        return slots_[i].value;
      }
    }
    const uint32_t value = make();
    slots_[i] = {key, static_cast<uint32_t>(long_words_.size()), value};
    if (word.size() > kShort) long_words_.append(word).push_back('\0');
    if (++count_ * 2 > slots_.size()) Grow();
    return value;
  }

 private:
  static constexpr size_t kShort = 7;

  struct Slot {
    uint64_t key = 0;
    uint32_t offset = 0;  // in long_words_
    uint32_t value = 0;
  };

  // A short word is its own key, under its length. That of any other is a hash with the top bit
  // set.
  static uint64_t KeyOf(std::string_view word) {
    const size_t size = word.size();
    if (size > kShort) return HashBytes<char>(0, word) | (uint64_t{1} << 63);
    const auto byte = [&](size_t i) { return uint64_t{static_cast<uint8_t>(word[i])} << (8 * i); };
    if (size < 4) return (uint64_t{size} << 56) | byte(0) | byte(size / 2) | byte(size - 1);
    uint32_t first = 0;
    uint32_t last = 0;
    std::memcpy(&first, word.data(), 4);
    std::memcpy(&last, word.data() + size - 4, 4);
    return (uint64_t{size} << 56) | first | (uint64_t{last} << (8 * (size - 4)));
  }

  size_t Home(uint64_t key) const { return Mix(key) & (slots_.size() - 1); }

  bool IsAt(uint32_t offset, std::string_view word) const {
    return std::string_view(long_words_).substr(offset).starts_with(word) &&
           long_words_[offset + word.size()] == '\0';
  }

  void Grow() {
    std::vector<Slot> old(2 * slots_.size());
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.key == 0) continue;
      size_t i = Home(slot.key);
      while (slots_[i].key != 0) i = (i + 1) & (slots_.size() - 1);
      slots_[i] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(256);
  size_t count_ = 0;
  std::string long_words_;
};

}  // namespace pilum
