// The blocked layout of 4-bit codes, and scanning it. See FastScanQuery for the format.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "base/matrix.h"
#include "kernels/kernels.h"
#include "quantize/quantizer.h"

namespace pilum {

// For codes that begin with `code_bytes` bytes of nibbles and then `num_factors` floats.
struct BlockLayout {
  size_t code_bytes = 0;
  size_t num_factors = 0;

  size_t row_size() const { return code_bytes + num_factors * sizeof(float); }
  size_t block_size() const { return kBlockRows * row_size(); }
  size_t Size(size_t count) const { return CeilDiv(count, kBlockRows) * block_size(); }

  // `stride` is the distance between codes, of which only the first row_size bytes are touched.
  void Pack(const uint8_t* codes, size_t stride, size_t count, uint8_t* blocks) const;
  void Unpack(const uint8_t* blocks, size_t count, uint8_t* codes, size_t stride) const;
};

// One query's look-up tables.
class BlockScanner {
 public:
  explicit BlockScanner(BlockLayout layout);

  // (2 * code_bytes, kTableEntries), zeros at first. Fill them for each query and call Prepare.
  float* tables() { return tables_.data(); }

  // `offset` is added to the sum of the look-ups. See ResidualTerms::PreciseBelow.
  void Prepare(float offset, float precise_below);

  // Calls hit(position, estimate) for each allowed row whose estimate is below best.threshold().
  template <typename Hit>
  void Scan(const RunCodes& run, RunMask mask, float slack, const Candidates& best, Hit hit) {
    constexpr size_t kAheadBytes = 2048;
    query_.base = run.anchor_distance;
    query_.slack = slack;
    const bool precise = run.anchor_distance < precise_below_;
    const size_t size = layout_.Size(run.count);
    const size_t lead = std::min(size, RoundUp(kAheadBytes, layout_.block_size()));
    const uint8_t* next = run.next != nullptr ? run.next : run.data;
    std::array<float, kBlockRows> estimates;
    for (size_t first = 0, at = 0; at < size; first += kBlockRows, at += layout_.block_size()) {
      uint32_t allowed = mask != nullptr ? mask[first / kBlockRows] : ~0U;
      if (run.count - first < kBlockRows) allowed &= (1U << (run.count - first)) - 1;
      if (allowed == 0) continue;
      const uint8_t* ahead = at + lead < size ? run.data + at + lead : next + (at + lead - size);
      allowed &= precise ? ScanPrecisely(run.data + at, best.threshold(), estimates.data())
                         : kernels_.fast_scan(query_, run.data + at, ahead, best.threshold(),
                                              estimates.data());
      for (; allowed != 0; allowed &= allowed - 1) {
        const int row = std::countr_zero(allowed);
        hit(static_cast<uint32_t>(first + row), estimates[row]);
      }
    }
  }

 private:
  // Scans twice, for about 14 bits of each table entry: coarse tables, then their rounding errors.
  uint32_t ScanPrecisely(const uint8_t* block, float threshold, float* estimates);
  void PreparePreciseTables();

  const Kernels& kernels_ = kernels();
  BlockLayout layout_;
  Buffer<float> tables_;
  Buffer<uint8_t> bytes_;
  FastScanQuery query_;
  TableScale scale_;
  float offset_ = 0;
  float precise_below_ = 0;

  bool precise_ready_ = false;
  Buffer<float> errors_;
  Buffer<uint8_t> precise_bytes_;
  FastScanQuery coarse_;
  FastScanQuery fine_;
};

}  // namespace pilum
