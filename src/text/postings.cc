#include "text/postings.h"

#include <algorithm>

#include "store/store.h"

namespace pilum {
namespace {

uint16_t Saturated(uint64_t value) {
  return static_cast<uint16_t>(std::min<uint64_t>(value, BlockHead::kUnbounded));
}

}  // namespace

void PostingsWriter::FlushBlock() {
  BlockHead head = {docs_.back(), static_cast<uint32_t>(doc_bytes_.size()),
                    static_cast<uint32_t>(position_bytes_.size()), 0, BlockHead::kUnbounded};
  Doc next = heads_.empty() ? 0 : heads_.back().last_doc + 1;
  for (size_t i = 0; i < docs_.size(); ++i) {
    const Doc doc = docs_[i];
    const uint32_t count = repeats_[i] + 1;
    const uint64_t units = uint64_t{lengths_[doc] - 1} * BlockHead::kRatioUnits;
    head.max_count = std::max(head.max_count, Saturated(count));
    if (units < uint64_t{head.min_ratio} * count) head.min_ratio = Saturated(units / count);
    docs_[i] = doc - next;
    next = doc + 1;
  }
  heads_.push_back(head);
  const int doc_bits = BitsFor(docs_);
  const int repeat_bits = BitsFor(repeats_);
  // With a bit for each position, a reader can check a count against the bytes that there are.
  const int position_bits = std::max(BitsFor(position_gaps_), repeat_bits > 0 ? 1 : 0);
  doc_bytes_ += {static_cast<char>(doc_bits), static_cast<char>(repeat_bits)};
  AppendPacked(docs_, doc_bits, doc_bytes_);
  AppendPacked(repeats_, repeat_bits, doc_bytes_);
  position_bytes_ += static_cast<char>(position_bits);
  AppendPacked(position_gaps_, position_bits, position_bytes_);
  num_docs_ += docs_.size();
  docs_.clear();
  repeats_.clear();
  position_gaps_.clear();
}

Postings PostingsWriter::Finish() {
  FlushBlock();
  if (heads_.size() > 1) {
    doc_bytes_.insert(0, reinterpret_cast<const char*>(heads_.data()),
                      heads_.size() * sizeof(BlockHead));
  }
  return {num_docs_, AsBytes(doc_bytes_), AsBytes(position_bytes_)};
}

void PostingsWriter::Clear() {
  num_docs_ = 0;
  heads_.clear();
  doc_bytes_.clear();
  position_bytes_.clear();
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): Load fills docs_
PostingsCursor::PostingsCursor(const Postings& postings, Doc part_docs)
    : postings_(postings),
      part_docs_(part_docs),
      num_blocks_(
          static_cast<uint32_t>((uint64_t{postings.num_docs} + kBlockDocs - 1) / kBlockDocs)) {
  if (num_blocks_ > 1 && postings.docs.size() < num_blocks_ * sizeof(BlockHead)) Fail();
  if (num_blocks_ != 1 || Load(0).empty()) return;
  only_head_.last_doc = docs_[size_ - 1];
  only_head_.max_count = Saturated(uint64_t{1} << repeats_.bits);
  only_head_.min_ratio = BlockHead::kRatioUnits;
}

std::span<const Doc> PostingsCursor::Fail() {
  damaged_ = true;
  num_blocks_ = block_ = size_ = 0;
  return {};
}

uint32_t PostingsCursor::BlockOf(Doc target) {
  while (block_ < num_blocks_ && head(block_).last_doc < target) ++block_;
  return block_;
}

std::span<const Doc> PostingsCursor::Load(uint32_t block) {
  if (block == loaded_) return {docs_.data(), size_};
  const bool has_heads = num_blocks_ > 1;
  const size_t offset = has_heads ? num_blocks_ * sizeof(BlockHead) + head(block).docs_offset : 0;
  if (offset + 2 > postings_.docs.size()) return Fail();
  const uint8_t* bytes = postings_.docs.data() + offset;
  const uint32_t size = std::min(kBlockDocs, postings_.num_docs - block * kBlockDocs);
  const PackedValues gaps = {bytes + 2, bytes[0]};
  const size_t gap_bytes = PackedBytes(size, gaps.bits);
  if (gaps.bits > kMaxPackedBits || bytes[1] >= kMaxPackedBits ||
      offset + 2 + gap_bytes + PackedBytes(size, bytes[1]) > postings_.docs.size()) {
    return Fail();
  }
  uint64_t next = block == 0 ? 0 : uint64_t{head(block - 1).last_doc} + 1;
  for (uint32_t i = 0; i < size; ++i) {
    next += gaps[i];
    docs_[i] = static_cast<Doc>(next++);
  }
  if (next > part_docs_ || (has_heads && next - 1 != head(block).last_doc)) return Fail();
  repeats_ = {gaps.bytes + gap_bytes, bytes[1]};
  loaded_ = block;
  size_ = size;
  at_ = summed_docs_ = 0;
  summed_positions_ = 0;
  return {docs_.data(), size_};
}

void PostingsCursor::ReadPositions(std::vector<uint32_t>& out) {
  out.clear();
  for (; summed_docs_ < at_; ++summed_docs_) summed_positions_ += CountAt(summed_docs_);
  const size_t offset = head(loaded_).positions_offset;
  const std::span<const uint8_t> bytes = postings_.positions;
  const uint64_t end = summed_positions_ + count();
  if (offset >= bytes.size() || bytes[offset] > kMaxPackedBits ||
      (bytes[offset] == 0 && repeats_.bits > 0) ||
      offset + 1 + PackedBytes(end, bytes[offset]) > bytes.size()) {
    Fail();
    return;
  }
  const PackedValues gaps = {bytes.data() + offset + 1, bytes[offset]};
  uint32_t next = 0;
  for (uint64_t i = summed_positions_; i < end; ++i) {
    next += gaps[i];
    out.push_back(next++);
  }
}

}  // namespace pilum
