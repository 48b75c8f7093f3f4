#include "base/row_set_chunk.h"

#include <bit>

namespace pilum {
namespace {

std::shared_ptr<RowSet::Chunk> RankedChunk(ChunkWords words) {
  auto chunk = std::make_shared<RowSet::Chunk>();
  chunk->word_ranks.resize(kChunkWords);
  int count = 0;
  for (int i = 0; i < kChunkWords; ++i) {
    chunk->word_ranks[i] = static_cast<uint16_t>(count);
    count += CountBits(words[i]);
  }
  chunk->count = count;
  chunk->words = std::move(words);
  return chunk;
}

RowSet::ChunkPtr ListChunk(std::vector<uint16_t> list) {
  if (list.empty()) return nullptr;
  auto chunk = std::make_shared<RowSet::Chunk>();
  chunk->count = static_cast<int>(list.size());
  chunk->list = std::move(list);
  return chunk;
}

}  // namespace

void SetBits(ChunkWords& words, int begin, int end) {
  while (begin < end) {
    const int count = std::min(end - begin, 64 - begin % 64);
    words[begin / 64] |= (~uint64_t{0} >> (64 - count)) << (begin % 64);
    begin += count;
  }
}

ChunkWords WordsFromList(const std::vector<uint16_t>& list) {
  ChunkWords words(kChunkWords);
  for (const uint16_t low : list) words[low >> 6] |= uint64_t{1} << (low & 63);
  return words;
}

const RowSet::ChunkPtr& FullChunk() {
  // Never destroyed, since threads may outlive main.
  static const auto* full = new RowSet::ChunkPtr(RankedChunk(ChunkWords(kChunkWords, ~0ULL)));
  return *full;
}

RowSet::ChunkPtr ChunkFromWords(ChunkWords words) {
  auto chunk = RankedChunk(std::move(words));
  if (chunk->count == kChunkIds) return FullChunk();
  if (chunk->count > kMaxChunkList) return chunk;
  std::vector<uint16_t> list;
  for (int i = 0; i < kChunkWords; ++i) {
    for (uint64_t word = chunk->words[i]; word != 0; word &= word - 1) {
      list.push_back(static_cast<uint16_t>(i * 64 + std::countr_zero(word)));
    }
  }
  return ListChunk(std::move(list));
}

RowSet::ChunkPtr ChunkFromList(std::vector<uint16_t> list) {
  if (list.size() > kMaxChunkList) return ChunkFromWords(WordsFromList(list));
  return ListChunk(std::move(list));
}

}  // namespace pilum
