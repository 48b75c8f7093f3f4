// The postings of one term in one part: the documents that have it, how often, and where.
// A document is a row's rank within its part. The bytes are described in docs/format.md.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "text/packing.h"

namespace pilum {

using Doc = uint32_t;
inline constexpr Doc kNoDoc = UINT32_MAX;
inline constexpr uint32_t kBlockDocs = 128;

// Heads one block of postings. The last two fields bound its scores whatever the average length
// of a row is by then.
struct BlockHead {
  static constexpr uint16_t kUnbounded = UINT16_MAX;
  static constexpr uint32_t kRatioUnits = 4;

  Doc last_doc = 0;
  uint32_t docs_offset = 0;  // after the heads
  uint32_t positions_offset = 0;
  uint16_t max_count = 0;
  uint16_t min_ratio = 0;  // of a document's length to its count, in kRatioUnits, rounded down
};
static_assert(sizeof(BlockHead) == 16);

struct Postings {
  uint32_t num_docs = 0;
  std::span<const uint8_t> docs;       // both are followed by 8 readable bytes
  std::span<const uint8_t> positions;  // may be left out
};

// Reusable.
class PostingsWriter {
 public:
  // `lengths` has, for each document of the part, one more than its length.
  explicit PostingsWriter(std::span<const uint32_t> lengths) : lengths_(lengths) {}

  void Add(Doc doc, uint32_t position) {  // in order of both
    if (docs_.empty() || doc != docs_.back()) {
      if (docs_.size() == kBlockDocs) FlushBlock();
      docs_.push_back(doc);
      repeats_.push_back(0);
      position_gaps_.push_back(position);
    } else {
      ++repeats_.back();
      position_gaps_.push_back(position - last_position_ - 1);
    }
    last_position_ = position;
  }

  Postings Finish();  // valid until Clear
  void Clear();

 private:
  void FlushBlock();

  std::span<const uint32_t> lengths_;
  std::vector<uint32_t> docs_;
  std::vector<uint32_t> repeats_;  // counts, less one
  std::vector<uint32_t> position_gaps_;
  uint32_t last_position_ = 0;
  uint32_t num_docs_ = 0;
  std::vector<BlockHead> heads_;
  std::string doc_bytes_;
  std::string position_bytes_;
};

// Walks postings forward. If their bytes make no sense it ends early, and says so.
class PostingsCursor {
 public:
  PostingsCursor(const Postings& postings, Doc part_docs);

  uint32_t num_docs() const { return postings_.num_docs; }
  bool damaged() const { return damaged_; }

  // Block by block. Only Load decodes.
  uint32_t num_blocks() const { return num_blocks_; }
  BlockHead head(uint32_t block) const {
    if (num_blocks_ == 1) return only_head_;
    BlockHead head;
    std::memcpy(&head, postings_.docs.data() + block * sizeof(head), sizeof(head));
    return head;
  }
  uint32_t BlockOf(Doc target);  // the first that ends at or after it; targets never fall
  std::span<const Doc> Load(uint32_t block);
  uint32_t CountAt(size_t i) const { return repeats_[i] + 1; }  // in the loaded block

  // Document by document. Moves to the first at or after `target`, or to kNoDoc.
  Doc Seek(Doc target) {
    if (size_ == 0 || target > docs_[size_ - 1]) {
      const uint32_t block = BlockOf(target);
      if (block == num_blocks_ || Load(block).empty()) return kNoDoc;
    }
    while (docs_[at_] < target) ++at_;
    return docs_[at_];
  }
  uint32_t count() const { return CountAt(at_); }
  void ReadPositions(std::vector<uint32_t>& out);

 private:
  std::span<const Doc> Fail();

  Postings postings_;
  Doc part_docs_;
  uint32_t num_blocks_;
  BlockHead only_head_;  // a single block has none stored
  bool damaged_ = false;
  uint32_t block_ = 0;  // where BlockOf has got to
  uint32_t loaded_ = UINT32_MAX;
  uint32_t size_ = 0;
  uint32_t at_ = 0;
  PackedValues repeats_;
  uint32_t summed_docs_ = 0;  // of the loaded block, and how many positions those have
  uint64_t summed_positions_ = 0;
  std::array<Doc, kBlockDocs> docs_;
};

}  // namespace pilum
