// Makes the chunks of a RowSet. The same ids always get the same form, and no ids give null.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/row_set.h"

namespace pilum {

inline constexpr int kChunkIds = 1 << RowSet::kChunkBits;
inline constexpr int kChunkWords = kChunkIds / 64;
inline constexpr int kMaxChunkList = 256;

using ChunkWords = std::vector<uint64_t>;

// std::popcount is a library call on the baseline x86-64; this inlines and vectorises.
inline int CountBits(uint64_t word) {
  word -= (word >> 1) & 0x5555555555555555;
  word = (word & 0x3333333333333333) + ((word >> 2) & 0x3333333333333333);
  return static_cast<int>((((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101) >> 56);
}

inline bool IsFull(const RowSet::ChunkPtr& chunk) { return chunk && chunk->count == kChunkIds; }

void SetBits(ChunkWords& words, int begin, int end);
ChunkWords WordsFromList(const std::vector<uint16_t>& list);

const RowSet::ChunkPtr& FullChunk();
RowSet::ChunkPtr ChunkFromWords(ChunkWords words);
RowSet::ChunkPtr ChunkFromList(std::vector<uint16_t> list);  // ascending, of any length

}  // namespace pilum
