#include "base/row_set.h"

#include <bit>
#include <iterator>
#include <numeric>

#include "base/row_set_chunk.h"

namespace pilum {
namespace {

using Chunk = RowSet::Chunk;
using ChunkPtr = RowSet::ChunkPtr;

ChunkPtr RangeChunk(int begin, int end) {
  if (end - begin == kChunkIds) return FullChunk();
  ChunkWords words(kChunkWords);
  SetBits(words, begin, end);
  return ChunkFromWords(std::move(words));
}

ChunkWords WordsOf(const Chunk& chunk) {
  return chunk.list.empty() ? chunk.words : WordsFromList(chunk.list);
}

bool ChunkHas(const Chunk& chunk, uint16_t low) {
  if (chunk.list.empty()) return ((chunk.words[low >> 6] >> (low & 63)) & 1) != 0;
  return std::binary_search(chunk.list.begin(), chunk.list.end(), low);
}

// The ids of the list chunk `a` that are in `b`, or those that are not.
ChunkPtr FilterList(const ChunkPtr& a, const Chunk& b, bool wanted) {
  std::vector<uint16_t> list;
  for (const uint16_t low : a->list) {
    if (ChunkHas(b, low) == wanted) list.push_back(low);
  }
  return list.size() == a->list.size() ? a : ChunkFromList(std::move(list));
}

template <typename Operation>
ChunkPtr CombineWords(const ChunkPtr& a, const Chunk& b, Operation operation) {
  ChunkWords words = WordsOf(b);
  const ChunkWords left = WordsOf(*a);
  for (int i = 0; i < kChunkWords; ++i) words[i] = operation(left[i], words[i]);
  return words == left ? a : ChunkFromWords(std::move(words));
}

ChunkPtr UniteChunks(const ChunkPtr& a, const ChunkPtr& b) {
  if (!b || a == b || IsFull(a)) return a;
  if (!a || IsFull(b)) return b;
  if (!a->list.empty() && !b->list.empty()) {
    std::vector<uint16_t> list;
    std::set_union(a->list.begin(), a->list.end(), b->list.begin(), b->list.end(),
                   std::back_inserter(list));
    return ChunkFromList(std::move(list));
  }
  return CombineWords(a, *b, [](uint64_t x, uint64_t y) { return x | y; });
}

ChunkPtr IntersectChunks(const ChunkPtr& a, const ChunkPtr& b) {
  if (!a || a == b || IsFull(b)) return a;
  if (!b || IsFull(a)) return b;
  if (!a->list.empty()) return FilterList(a, *b, true);
  if (!b->list.empty()) return FilterList(b, *a, true);
  return CombineWords(a, *b, [](uint64_t x, uint64_t y) { return x & y; });
}

ChunkPtr SubtractChunks(const ChunkPtr& a, const ChunkPtr& b) {
  if (!a || !b) return a;
  if (a == b || IsFull(b)) return nullptr;
  if (!a->list.empty()) return FilterList(a, *b, false);
  return CombineWords(a, *b, [](uint64_t x, uint64_t y) { return x & ~y; });
}

int RankInChunk(const Chunk& chunk, uint16_t low) {
  if (!chunk.list.empty()) {
    return static_cast<int>(std::lower_bound(chunk.list.begin(), chunk.list.end(), low) -
                            chunk.list.begin());
  }
  const uint64_t below = (uint64_t{1} << (low & 63)) - 1;
  return chunk.word_ranks[low >> 6] + CountBits(chunk.words[low >> 6] & below);
}

int SelectInChunk(const Chunk& chunk, int rank) {
  if (!chunk.list.empty()) return chunk.list[rank];
  const auto after = std::upper_bound(chunk.word_ranks.begin(), chunk.word_ranks.end(), rank);
  const auto index = static_cast<int>(after - chunk.word_ranks.begin()) - 1;
  uint64_t word = chunk.words[index];
  for (int skip = rank - chunk.word_ranks[index]; skip > 0; --skip) word &= word - 1;
  return index * 64 + std::countr_zero(word);
}

size_t ReadChunk(const Chunk& chunk, RowId base, uint16_t from, std::span<RowId> out) {
  const int rank = RankInChunk(chunk, from);
  const size_t count = std::min<size_t>(chunk.count - rank, out.size());
  if (chunk.count == kChunkIds) {
    std::iota(out.data(), out.data() + count, base + from);
  } else if (!chunk.list.empty()) {
    for (size_t i = 0; i < count; ++i) out[i] = base + chunk.list[rank + i];
  } else {
    RowId index = from >> 6;
    uint64_t word = chunk.words[index] & (~uint64_t{0} << (from & 63));
    for (size_t i = 0; i < count; ++i, word &= word - 1) {
      while (word == 0) word = chunk.words[++index];
      out[i] = base + index * 64 + std::countr_zero(word);
    }
  }
  return count;
}

}  // namespace

RowSet::RowSet(int64_t first_chunk, std::vector<ChunkPtr> chunks) {
  while (!chunks.empty() && !chunks.back()) chunks.pop_back();
  if (chunks.empty()) return;
  size_t first = 0;
  while (!chunks[first]) ++first;
  auto slots = std::make_shared<std::vector<Slot>>(chunks.size() - first);
  for (size_t i = 0; i < slots->size(); ++i) {
    Slot& slot = (*slots)[i];
    slot.rank = count_;
    slot.chunk = std::move(chunks[first + i]);
    if (!slot.chunk) continue;
    if (slot.chunk->list.empty()) slot.words = slot.chunk->words.data();
    count_ += slot.chunk->count;
  }
  slots_ = *slots;
  storage_ = std::move(slots);
  first_chunk_ = first_chunk + static_cast<int64_t>(first);
  end_ = Select(count_ - 1) + 1;
}

RowSet RowSet::Range(RowId begin, RowId end) {
  begin = std::max<RowId>(begin, 0);
  end = std::min(end, kRowIdLimit);
  if (begin >= end) return {};
  std::vector<ChunkPtr> chunks;
  for (RowId base = begin - begin % kChunkIds; base < end; base += kChunkIds) {
    chunks.push_back(RangeChunk(static_cast<int>(std::max<RowId>(begin - base, 0)),
                                static_cast<int>(std::min<RowId>(end - base, kChunkIds))));
  }
  return {begin >> kChunkBits, std::move(chunks)};
}

RowSet RowSet::FromSorted(std::span<const RowId> ids) {
  if (ids.empty()) return {};
  const int64_t first = ids.front() >> kChunkBits;
  std::vector<ChunkPtr> chunks((ids.back() >> kChunkBits) - first + 1);
  for (auto at = ids.begin(); at != ids.end();) {
    const int64_t number = *at >> kChunkBits;
    const auto stop = std::lower_bound(at, ids.end(), (number + 1) << kChunkBits);
    std::vector<uint16_t> list(stop - at);
    std::transform(at, stop, list.begin(), [](RowId id) { return static_cast<uint16_t>(id); });
    chunks[number - first] = ChunkFromList(std::move(list));
    at = stop;
  }
  return {first, std::move(chunks)};
}

RowSet RowSet::FromUnsorted(std::vector<RowId> ids) {
  if (ids.empty()) return {};
  RowId low = ids[0];
  RowId high = ids[0];
  for (const RowId id : ids) {
    low = std::min(low, id);
    high = std::max(high, id);
  }
  const int64_t first = low >> kChunkBits;
  const size_t num_chunks = (high >> kChunkBits) - first + 1;
  constexpr size_t kIdsWorthABitmap = 128;  // sorting this many costs what reading one does
  if (ids.size() >= num_chunks * kIdsWorthABitmap) {
    std::vector<ChunkWords> bitmaps(num_chunks, ChunkWords(kChunkWords));
    for (const RowId id : ids) {
      bitmaps[(id >> kChunkBits) - first][static_cast<uint16_t>(id) >> 6] |= uint64_t{1}
                                                                             << (id & 63);
    }
    std::vector<ChunkPtr> chunks(num_chunks);
    for (size_t i = 0; i < num_chunks; ++i) chunks[i] = ChunkFromWords(std::move(bitmaps[i]));
    return {first, std::move(chunks)};
  }
  std::sort(ids.begin(), ids.end());
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return FromSorted(ids);
}

const ChunkPtr& RowSet::ChunkAt(int64_t number) const {
  static const ChunkPtr none;
  return number < first_chunk_ || number >= end_chunk() ? none
                                                        : slots_[number - first_chunk_].chunk;
}

size_t RowSet::Read(RowId from, std::span<RowId> out) const {
  from = std::max(from, first_chunk_ << kChunkBits);
  auto low = static_cast<uint16_t>(from);
  size_t count = 0;
  for (int64_t n = from >> kChunkBits; n < end_chunk() && count < out.size(); ++n, low = 0) {
    if (const ChunkPtr& chunk = ChunkAt(n)) {
      count += ReadChunk(*chunk, n << kChunkBits, low, out.subspan(count));
    }
  }
  return count;
}

std::vector<RowId> RowSet::ToVector() const {
  std::vector<RowId> ids(count_);
  Read(0, ids);
  return ids;
}

RowId RowSet::Select(int64_t rank) const {
  const auto after = std::partition_point(slots_.begin(), slots_.end(),
                                          [rank](const Slot& slot) { return slot.rank <= rank; });
  const int64_t index = after - slots_.begin() - 1;
  const Slot& slot = slots_[index];
  return ((first_chunk_ + index) << kChunkBits) +
         SelectInChunk(*slot.chunk, static_cast<int>(rank - slot.rank));
}

int64_t RowSet::Rank(RowId id) const {
  if (id >= end_) return count_;
  if ((id >> kChunkBits) < first_chunk_) return 0;
  const Slot& slot = slots_[(id >> kChunkBits) - first_chunk_];
  return slot.rank + (slot.chunk ? RankInChunk(*slot.chunk, static_cast<uint16_t>(id)) : 0);
}

RowSet RowSet::Combine(const RowSet& other, int64_t begin, int64_t end,
                       ChunkPtr (*combine)(const ChunkPtr&, const ChunkPtr&)) const {
  std::vector<ChunkPtr> chunks;
  for (int64_t n = begin; n < end; ++n) chunks.push_back(combine(ChunkAt(n), other.ChunkAt(n)));
  return {begin, std::move(chunks)};
}

RowSet RowSet::Union(const RowSet& other) const {
  if (other.empty()) return *this;
  if (empty()) return other;
  return Combine(other, std::min(first_chunk_, other.first_chunk_),
                 std::max(end_chunk(), other.end_chunk()), UniteChunks);
}

RowSet RowSet::Intersect(const RowSet& other) const {
  return Combine(other, std::max(first_chunk_, other.first_chunk_),
                 std::min(end_chunk(), other.end_chunk()), IntersectChunks);
}

RowSet RowSet::Subtract(const RowSet& other) const {
  return other.empty() ? *this : Combine(other, first_chunk_, end_chunk(), SubtractChunks);
}

bool RowSet::operator==(const RowSet& other) const {
  const auto same = [](const Slot& a, const Slot& b) {
    return a.chunk == b.chunk || (a.chunk && b.chunk && a.chunk->list == b.chunk->list &&
                                  a.chunk->words == b.chunk->words);
  };
  return count_ == other.count_ && first_chunk_ == other.first_chunk_ &&
         std::equal(slots_.begin(), slots_.end(), other.slots_.begin(), other.slots_.end(), same);
}

}  // namespace pilum
