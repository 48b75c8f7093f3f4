// A set of row ids.
#pragma once

#include <arrow/result.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pilum {

using RowId = int64_t;

// Row ids are below this.
inline constexpr RowId kRowIdLimit = RowId{1} << 38;

// Immutable and cheap to copy. Ids are kept in chunks of 65,536, each empty, a short sorted list or
// a bitmap. Set operations share the chunks they leave unchanged, and take constant time for a
// chunk that is full or empty on either side.
class RowSet {
 public:
  RowSet() = default;
  // Moving copies, so that the source stays usable.
  RowSet(const RowSet&) = default;
  RowSet& operator=(const RowSet&) = default;

  static RowSet Range(RowId begin, RowId end);
  static RowSet FromSorted(std::span<const RowId> ids);  // ascending, distinct
  static RowSet FromUnsorted(std::vector<RowId> ids);    // any order, repeats allowed

  int64_t count() const { return count_; }
  bool empty() const { return count_ == 0; }
  RowId end() const { return end_; }  // one past the largest id; 0 if empty

  // Takes any id, also a negative or huge one.
  bool Contains(RowId id) const {
    const auto index = static_cast<uint64_t>((id >> kChunkBits) - first_chunk_);
    if (index >= slots_.size()) return false;
    const Slot& slot = slots_[index];
    const auto low = static_cast<uint16_t>(id);
    if (slot.words != nullptr) return ((slot.words[low >> 6] >> (low & 63)) & 1) != 0;
    return slot.chunk && std::binary_search(slot.chunk->list.begin(), slot.chunk->list.end(), low);
  }

  // Writes the smallest ids >= from into `out`, ascending, and returns how many. The way to
  // iterate.
  size_t Read(RowId from, std::span<RowId> out) const;
  std::vector<RowId> ToVector() const;
  RowId Select(int64_t rank) const;  // the rank-th smallest id; 0 <= rank < count()
  int64_t Rank(RowId id) const;      // how many ids are below `id`

  RowSet Union(const RowSet& other) const;
  RowSet Intersect(const RowSet& other) const;
  RowSet Subtract(const RowSet& other) const;
  bool operator==(const RowSet& other) const;

  // Equal sets give equal bytes. A range of any length takes a few.
  std::string Serialize() const;
  static arrow::Result<RowSet> Parse(std::string_view bytes);  // Corrupt on nonsense

  static constexpr int kChunkBits = 16;

  // Never empty. It has a list if it is short, else words.
  struct Chunk {
    int count = 0;
    std::vector<uint16_t> list;
    std::vector<uint64_t> words;
    std::vector<uint16_t> word_ranks;  // ids before each word
  };
  using ChunkPtr = std::shared_ptr<const Chunk>;

 private:
  struct Slot {
    const uint64_t* words = nullptr;  // of `chunk`, to save Contains a load
    int64_t rank = 0;                 // ids in earlier chunks
    ChunkPtr chunk;
  };

  RowSet(int64_t first_chunk, std::vector<ChunkPtr> chunks);
  const ChunkPtr& ChunkAt(int64_t number) const;
  RowSet Combine(const RowSet& other, int64_t begin, int64_t end,
                 ChunkPtr (*combine)(const ChunkPtr&, const ChunkPtr&)) const;
  int64_t end_chunk() const { return first_chunk_ + static_cast<int64_t>(slots_.size()); }

  std::shared_ptr<const std::vector<Slot>> storage_;
  std::span<const Slot> slots_;  // the first and the last are not empty
  int64_t first_chunk_ = 0;
  int64_t count_ = 0;
  RowId end_ = 0;
};

}  // namespace pilum
