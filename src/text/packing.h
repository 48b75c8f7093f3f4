// Whole numbers in few bytes: at a fixed number of bits each, or as varints.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>

namespace pilum {

inline constexpr int kMaxPackedBits = 32;

constexpr size_t PackedBytes(size_t count, int bits) { return (count * bits + 7) / 8; }

// The bits that the largest value needs.
inline int BitsFor(std::span<const uint32_t> values) {
  uint32_t all = 0;
  for (const uint32_t value : values) all |= value;
  return static_cast<int>(std::bit_width(all));
}

// The first value takes the lowest bits of the first byte.
inline void AppendPacked(std::span<const uint32_t> values, int bits, std::string& out) {
  size_t at = out.size();
  const size_t end = at + PackedBytes(values.size(), bits);
  out.resize(end + sizeof(uint64_t));
  uint64_t pending = 0;
  int filled = 0;
  for (const uint32_t value : values) {
    pending |= uint64_t{value} << filled;
    filled += bits;
    std::memcpy(&out[at], &pending, sizeof(pending));
    at += filled / 8;
    pending >>= filled / 8 * 8;
    filled %= 8;
  }
  out.resize(end);
}

// It reads up to 8 bytes past the values.
struct PackedValues {
  const uint8_t* bytes = nullptr;
  int bits = 0;

  uint32_t operator[](size_t i) const {
    uint64_t word = 0;
    std::memcpy(&word, bytes + i * bits / 8, sizeof(word));
    return static_cast<uint32_t>((word >> (i * bits % 8)) & ((uint64_t{1} << bits) - 1));
  }
};

// Seven bits a byte, lowest first; the top bit says that more follow.
inline void AppendVarint(uint32_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

// It reads at most five bytes.
inline uint32_t ReadVarint(const uint8_t*& at) {
  uint32_t value = 0;
  for (int shift = 0; shift < 32; shift += 7) {
    const uint8_t byte = *at++;
    value |= static_cast<uint32_t>(byte & 0x7F) << shift;
    if (byte < 0x80) break;
  }
  return value;
}

}  // namespace pilum
