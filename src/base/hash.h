// Hashing and seeded random numbers. Stored indexes depend on these exact values.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string>

namespace pilum {

inline constexpr uint64_t kGoldenGamma = 0x9e3779b97f4a7c15;

// The SplitMix64 finaliser (Steele, Lea and Flood, 2014). One to one.
constexpr uint64_t Mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// One to one in `value` for a given seed.
constexpr uint64_t Hash(uint64_t seed, uint64_t value) {
  return Mix(Mix(seed + kGoldenGamma) + value * kGoldenGamma);
}

// A digest that tells accidental differences apart; it is not cryptographic.
template <typename T>
uint64_t HashBytes(uint64_t seed, std::span<const T> values) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(values.data());
  size_t left = values.size_bytes();
  uint64_t state = Hash(seed, left);
  for (uint64_t word = 0; left >= 8; left -= 8, bytes += 8) {
    std::memcpy(&word, bytes, 8);
    state = (state ^ word) * kGoldenGamma;
    state ^= state >> 29;
  }
  for (; left > 0; --left) state = (state ^ *bytes++) * kGoldenGamma;
  return Mix(state);
}

inline std::string HexDigest(uint64_t digest) {
  std::string text(16, '0');
  for (int i = 15; i >= 0; --i, digest >>= 4) text[i] = "0123456789abcdef"[digest & 15];
  return text;
}

// Unlike the distributions of <random>, it gives the same numbers with every standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(Mix(seed)) {}

  uint64_t Next() { return Mix(state_ += kGoldenGamma); }
  uint64_t Below(uint64_t bound) { return Next() % bound; }
  double Unit() { return static_cast<double>(Next() >> 11) * 0x1p-53; }  // in [0, 1)

 private:
  uint64_t state_;
};

}  // namespace pilum
