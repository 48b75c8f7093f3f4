// Keys: byte strings that sort as the values of a column do. Scans, scalar indexes and upserts
// all compare keys, so they cannot disagree. Scalar indexes store them, so they must never change.
#pragma once

#include <arrow/type_fwd.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

namespace pilum {

// A word is the number that a key of 8 bytes spells, most significant byte first.
inline constexpr size_t kWordBytes = 8;
inline constexpr uint64_t kWordSign = uint64_t{1} << 63;
using WordBytes = std::array<char, kWordBytes>;

static_assert(std::endian::native == std::endian::little);

inline WordBytes WordToBytes(uint64_t word) {
  return std::bit_cast<WordBytes>(__builtin_bswap64(word));
}

// The first 8 bytes of a key, padded with zeros.
inline uint64_t LeadingWord(std::string_view key) {
  uint64_t word = 0;
  if (key.size() >= kWordBytes) {
    std::memcpy(&word, key.data(), kWordBytes);
    return __builtin_bswap64(word);
  }
  for (size_t i = 0; i < key.size(); ++i) {
    word |= uint64_t{static_cast<uint8_t>(key[i])} << (56 - 8 * i);
  }
  return word;
}

inline uint64_t SignedWord(int64_t value) { return static_cast<uint64_t>(value) ^ kWordSign; }

// The two zeros are one key, and every NaN is the last key.
inline uint64_t FloatWord(double value) {
  const auto bits = std::bit_cast<uint64_t>(value + 0.0);
  const uint64_t word =
      bits ^ (static_cast<uint64_t>(static_cast<int64_t>(bits) >> 63) | kWordSign);
  return value == value ? word : ~uint64_t{0};  // NOLINT(misc-redundant-expression)
}

inline int64_t SignedOfWord(uint64_t word) { return static_cast<int64_t>(word ^ kWordSign); }
inline double FloatOfWord(uint64_t word) {
  return std::bit_cast<double>((word & kWordSign) != 0 ? word ^ kWordSign : ~word);
}

// Writes the key of a little-endian two's complement number.
void WideKey(const uint8_t* number, size_t size, char* key);
void NumberOfWideKey(std::string_view key, uint8_t* number);  // the reverse

struct KeyType {
  enum class Kind : uint8_t {
    kNull,
    kBool,
    kSigned,
    kUnsigned,
    kFloat,
    kDecimal,
    kText,
    kBytes,
    kUuid,
    kTimestamp,  // or date
    kTime,
    kDuration,
  };

  Kind kind;
  const arrow::DataType* plain;  // the type, out of any dictionary or extension
  size_t width;                  // of every key; 0 if it varies

  bool is_word() const { return width == kWordBytes; }
};

// Nothing for a type whose values have no order, such as a list. It refers to `type`.
std::optional<KeyType> KeyTypeOf(const arrow::DataType& type);

// The type of the elements of a list, or null for any other type.
const arrow::DataType* ElementTypeOf(const arrow::DataType& type);

// The keys of an array, which must have a KeyType and outlive them.
class Keys {
 public:
  explicit Keys(const arrow::ArraySpan& array);
  Keys(Keys&&) = default;

  size_t size() const { return size_; }
  bool has_nulls() const { return !valid_.empty(); }
  bool is_valid(size_t i) const { return valid_.empty() || valid_[i] != 0; }

  // One of these is filled, by KeyType::is_word. A null has an arbitrary key.
  const std::vector<uint64_t>& words() const { return words_; }
  const std::vector<std::string_view>& views() const { return views_; }

  std::string_view Get(size_t i, WordBytes& scratch) const {
    if (words_.empty()) return views_[i];
    scratch = WordToBytes(words_[i]);
    return {scratch.data(), scratch.size()};
  }

 private:
  void ReadWords(const arrow::ArraySpan& array, const KeyType& type);
  void ReadViews(const arrow::ArraySpan& array, const KeyType& type);
  void ReadDictionary(const arrow::ArraySpan& array, const arrow::DataType& index_type,
                      bool is_word);

  size_t size_;
  std::vector<uint8_t> valid_;
  std::vector<uint64_t> words_;
  std::vector<std::string_view> views_;
  std::vector<char> storage_;  // for keys that the array does not hold as they are
};

}  // namespace pilum
