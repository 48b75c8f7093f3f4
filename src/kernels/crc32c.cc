#include "kernels/crc32c.h"

#include <array>
#include <cstring>

#if defined(__x86_64__)
#include <nmmintrin.h>
#define PILUM_CRC_TARGET __attribute__((target("sse4.2")))
#elif defined(__aarch64__) && defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
#define PILUM_CRC_TARGET
#elif defined(__aarch64__) && defined(__linux__) && defined(__clang__)
#include <sys/auxv.h>
#define PILUM_CRC_TARGET __attribute__((target("crc")))
#elif defined(__aarch64__) && defined(__linux__)
#include <arm_acle.h>
#include <sys/auxv.h>
#define PILUM_CRC_TARGET __attribute__((target("+crc")))
#endif

namespace pilum {
namespace {

// Table i advances a state's byte i over some zero bytes.
using CrcTables = std::array<std::array<uint32_t, 256>, 4>;

// Multiplies two polynomials modulo Castagnoli's, in the reflected form where x^0 is the top bit.
constexpr uint32_t CrcMultiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1) {
    if ((a >> 31) != 0) product ^= b;
    b = (b >> 1) ^ ((b & 1) != 0 ? 0x82f63b78 : 0);
  }
  return product;
}

constexpr CrcTables MakeCrcTables(size_t zero_bytes) {
  uint32_t power = 1U << 31;
  for (size_t i = 0; i < zero_bytes; ++i) power = CrcMultiply(1U << 23, power);
  CrcTables tables{};
  for (uint32_t i = 0; i < 4; ++i) {
    for (uint32_t byte = 0; byte < 256; ++byte) {
      tables[i][byte] = CrcMultiply(power, byte << (8 * i));
    }
  }
  return tables;
}

uint32_t CrcAdvance(const CrcTables& tables, uint32_t state) {
  return tables[0][state & 255] ^ tables[1][(state >> 8) & 255] ^ tables[2][(state >> 16) & 255] ^
         tables[3][state >> 24];
}

constexpr CrcTables kCrcOverWord = MakeCrcTables(4);

#ifdef PILUM_CRC_TARGET

// The instruction takes three cycles but can start in each, so three lanes run side by side. Three
// of these fill a 4 KiB page.
constexpr size_t kCrcLane = 1360;
constexpr CrcTables kCrcOverLane = MakeCrcTables(kCrcLane);

PILUM_CRC_TARGET inline uint64_t CrcStep(uint64_t state, const uint8_t* bytes) {
  uint64_t word;
  std::memcpy(&word, bytes, 8);
#if defined(__x86_64__)
  return _mm_crc32_u64(state, word);
#elif defined(__clang__)  // older ones declare __crc32cd only if the whole file may use it
  return __builtin_arm_crc32cd(static_cast<uint32_t>(state), word);
#else
  return __crc32cd(static_cast<uint32_t>(state), word);
#endif
}

bool HasCrcInstruction() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("sse4.2");
#elif defined(__ARM_FEATURE_CRC32)
  return true;
#else
  return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0;
#endif
}

PILUM_CRC_TARGET uint32_t Crc32cHardware(std::span<const uint8_t> bytes, uint32_t seed) {
  uint64_t state = ~seed;
  for (; bytes.size() >= 3 * kCrcLane; bytes = bytes.subspan(3 * kCrcLane)) {
    uint64_t second = 0;
    uint64_t third = 0;
    for (const uint8_t* at = bytes.data(); at < bytes.data() + kCrcLane; at += 8) {
      state = CrcStep(state, at);
      second = CrcStep(second, at + kCrcLane);
      third = CrcStep(third, at + 2 * kCrcLane);
    }
    state = CrcAdvance(kCrcOverLane, static_cast<uint32_t>(state)) ^ second;
    state = CrcAdvance(kCrcOverLane, static_cast<uint32_t>(state)) ^ third;
  }
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) state = CrcStep(state, bytes.data());
  return Crc32cPortable(bytes, ~static_cast<uint32_t>(state));
}

#endif

}  // namespace

uint32_t Crc32cPortable(std::span<const uint8_t> bytes, uint32_t seed) {
  uint32_t state = ~seed;
  for (; bytes.size() >= 4; bytes = bytes.subspan(4)) {
    uint32_t word;
    std::memcpy(&word, bytes.data(), 4);
    state = CrcAdvance(kCrcOverWord, state ^ word);
  }
  // Advancing the top byte by four bytes is advancing the bottom one by one.
  for (const uint8_t byte : bytes) state = (state >> 8) ^ kCrcOverWord[3][(state ^ byte) & 255];
  return ~state;
}

uint32_t Crc32c(std::span<const uint8_t> bytes, uint32_t seed) {
#ifdef PILUM_CRC_TARGET
  if (HasCrcInstruction()) return Crc32cHardware(bytes, seed);
#endif
  return Crc32cPortable(bytes, seed);
}

}  // namespace pilum
