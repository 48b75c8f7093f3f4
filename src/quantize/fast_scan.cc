#include "quantize/fast_scan.h"

namespace pilum {
namespace {

constexpr size_t kLeadBytes = 6144;

// The kernel sums rounded-up means of pairs, so a unit of its sum is two steps, and each pair is
// half a step too high on average.
FastScanQuery MakeQuery(const uint8_t* tables, size_t code_bytes, TableScale scale, float offset) {
  const float bias = scale.step * static_cast<float>(code_bytes) / 2;
  return {.tables = tables,
          .code_bytes = code_bytes,
          .scale = 2 * scale.step,
          .offset = offset + scale.offset - bias};
}

// Written so that compilers vectorize it.
void HideRows(uint32_t allowed, float* estimates) {
  static constexpr std::array<uint32_t, kBlockRows> kBits = [] {
    std::array<uint32_t, kBlockRows> bits = {};
    for (size_t row = 0; row < kBlockRows; ++row) bits[row] = 1U << row;
    return bits;
  }();
#pragma GCC unroll 1
  for (size_t row = 0; row < kBlockRows; ++row) {
    const uint32_t keep = (allowed & kBits[row]) != 0 ? ~0U : 0;
    estimates[row] = std::bit_cast<float>((std::bit_cast<uint32_t>(estimates[row]) & keep) |
                                          (std::bit_cast<uint32_t>(INFINITY) & ~keep));
  }
}

}  // namespace

void BlockLayout::Pack(const uint8_t* codes, size_t stride, size_t count, uint8_t* blocks) const {
  std::fill(blocks + Size(count - count % kBlockRows), blocks + Size(count), 0);
  const size_t bytes = code_bytes;
  for (size_t i = 0; i < count; ++i, codes += stride) {
    const size_t row = i % kBlockRows;
    const size_t width = Width(i - row, count);
    uint8_t* block = blocks + Size(i - row);
    for (size_t j = 0; j < bytes; ++j) block[j * width + row] = codes[j];
    for (size_t at = bytes; at < row_size(); at += sizeof(float)) {
      std::memcpy(block + at * width + row * sizeof(float), codes + at, sizeof(float));
    }
  }
}

void BlockLayout::Unpack(const uint8_t* blocks, size_t count, uint8_t* codes, size_t stride) const {
  const size_t bytes = code_bytes;
  for (size_t i = 0; i < count; ++i, codes += stride) {
    const size_t row = i % kBlockRows;
    const size_t width = Width(i - row, count);
    const uint8_t* block = blocks + Size(i - row);
    for (size_t j = 0; j < bytes; ++j) codes[j] = block[j * width + row];
    for (size_t at = bytes; at < row_size(); at += sizeof(float)) {
      std::memcpy(codes + at, block + at * width + row * sizeof(float), sizeof(float));
    }
  }
}

BlockScanner::BlockScanner(BlockLayout layout, Geometry geometry)
    : layout_(layout),
      geometry_(geometry),
      lead_rows_(RoundUp(CeilDiv(kLeadBytes, layout.row_size()), kBlockRows)),
      tables_(2 * layout.code_bytes * kTableEntries, 0.0F),
      bytes_(tables_.size()) {}

void BlockScanner::Prepare(float offset, float precise_below) {
  scale_ = kernels_.quantize_tables(tables_.data(), 2 * layout_.code_bytes, bytes_.data());
  query_ = MakeQuery(bytes_.data(), layout_.code_bytes, scale_, offset);
  query_.num_factors = static_cast<int>(layout_.num_factors);
  offset_ = offset;
  precise_below_ = precise_below;
  precise_ready_ = false;
}

void BlockScanner::Offer(const RunCodes& run, RunMask mask, Candidates& best) {
  const RunBlocks blocks(*this, run, 0);
  for (size_t first = 0; first < run.count; first += kBlockRows) {
    const uint32_t allowed = mask != nullptr ? mask[first / kBlockRows] : ~0U;
    float* estimates =
        best.Window(static_cast<uint32_t>(first), std::min(run.count - first, kBlockRows));
    if (estimates == nullptr) {
      const auto add = [&](uint32_t position, float estimate) { best.Add(position, estimate); };
      return Scan(run, mask, 0, best, add, first);
    }
    if (allowed != 0) blocks.Scan(first, 0, estimates);
    if (allowed != ~0U) HideRows(allowed, estimates);
  }
}

void BlockScanner::Estimate(const RunCodes& run, float* out) {
  const RunBlocks blocks(*this, run, 0);
  for (size_t first = 0; first < run.count; first += kBlockRows) {
    blocks.Scan(first, 0, out + first);
  }
}

void BlockScanner::PreparePreciseTables() {
  const size_t size = tables_.size();
  errors_.resize(size);
  precise_bytes_.resize(2 * size);
  // With even entries the kernel's means are exact.
  for (size_t i = 0; i < size; ++i) {
    precise_bytes_[i] = bytes_[i] & 0xfe;
    errors_[i] = tables_[i] - scale_.step * static_cast<float>(precise_bytes_[i]);
  }
  coarse_ = {
      .tables = precise_bytes_.data(), .code_bytes = layout_.code_bytes, .scale = 2 * scale_.step};
  uint8_t* fine = precise_bytes_.data() + size;
  const TableScale scale = kernels_.quantize_tables(errors_.data(), 2 * layout_.code_bytes, fine);
  fine_ = MakeQuery(fine, layout_.code_bytes, scale, offset_);
  precise_ready_ = true;
}

uint32_t BlockScanner::ScanPrecisely(CodeBlock block, CodeBlock ahead, float threshold,
                                     float* estimates) {
  if (!precise_ready_) PreparePreciseTables();
  std::array<float, kBlockRows> rest;
  kernels_.fast_scan(coarse_, block, ahead, 0, estimates);
  kernels_.fast_scan(fine_, block, block, 0, rest.data());
  const auto* factors =
      reinterpret_cast<const float*>(block.bytes + layout_.code_bytes * block.width);
  uint32_t below = 0;
  for (size_t r = 0; r < block.width; ++r) {
    float estimate = estimates[r] + rest[r];
    if (layout_.num_factors >= 2) estimate *= factors[block.width + r];
    estimate = estimate + query_.weight * factors[r] + query_.base;
    if (layout_.num_factors >= 3) estimate -= query_.slack * factors[2 * block.width + r];
    estimates[r] = estimate;
    below |= static_cast<uint32_t>(estimate < threshold) << r;
  }
  return below;
}

}  // namespace pilum
