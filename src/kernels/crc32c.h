// CRC-32C (Castagnoli), with the processor's instruction where it has one.
#pragma once

#include <cstdint>
#include <span>

namespace pilum {

// Crc32c(b, Crc32c(a)) is the CRC of a followed by b.
uint32_t Crc32c(std::span<const uint8_t> bytes, uint32_t seed = 0);

// The same in plain C++, which tests hold the other against.
uint32_t Crc32cPortable(std::span<const uint8_t> bytes, uint32_t seed = 0);

}  // namespace pilum
