// The blocked layout of 4-bit codes, and scanning it. See CodeBlock for the format.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "base/matrix.h"
#include "kernels/kernels.h"
#include "quantize/quantizer.h"
#include "quantize/residual.h"

namespace pilum {

// For codes that begin with `code_bytes` bytes of nibbles and then `num_factors` floats. The last
// block is no wider than it must be, since a scan is bound by the bytes that it reads.
struct BlockLayout {
  size_t code_bytes = 0;
  size_t num_factors = 0;

  size_t row_size() const { return code_bytes + num_factors * sizeof(float); }
  size_t Size(size_t count) const { return RoundUp(count, kBlockStep) * row_size(); }

  // Of the block that starts at row `first` of `count`; 0 if there is none.
  static size_t Width(size_t first, size_t count) {
    return std::min(RoundUp(count - std::min(first, count), kBlockStep), kBlockRows);
  }

  // `stride` is the distance between codes, of which only the first row_size bytes are touched.
  void Pack(const uint8_t* codes, size_t stride, size_t count, uint8_t* blocks) const;
  void Unpack(const uint8_t* blocks, size_t count, uint8_t* codes, size_t stride) const;
};

// One query's look-up tables.
class BlockScanner {
 public:
  // The geometry says what the first factor is multiplied by: see RowTermWeight.
  explicit BlockScanner(BlockLayout layout, Geometry geometry = Geometry::kL2);

  // (2 * code_bytes, kTableEntries), zeros at first. Fill them for each query and call Prepare.
  float* tables() { return tables_.data(); }

  // `offset` is added to the sum of the look-ups. See ResidualTerms::PreciseBelow.
  void Prepare(float offset, float precise_below);

  // Calls hit(position, estimate) for each allowed row whose estimate is below best.threshold(),
  // from the block at row `first` on.
  template <typename Hit>
  void Scan(const RunCodes& run, RunMask mask, float slack, const Candidates& best, Hit hit,
            size_t first = 0) {
    BeginRun(run, slack);
    std::array<float, kBlockRows> estimates;
    for (; first < run.count; first += kBlockRows) {
      uint32_t allowed = mask != nullptr ? mask[first / kBlockRows] : ~0U;
      allowed &= ~0U >> (kBlockRows - std::min(run.count - first, kBlockRows));
      if (allowed == 0) continue;
      allowed &= ScanBlock(run, first, best.threshold(), estimates.data());
      for (; allowed != 0; allowed &= allowed - 1) {
        const int row = std::countr_zero(allowed);
        hit(static_cast<uint32_t>(first + row), estimates[row]);
      }
    }
  }

  // Offers `best` the estimates of the allowed rows.
  void Offer(const RunCodes& run, RunMask mask, Candidates& best);

  // As Scorer::Estimate.
  void Estimate(const RunCodes& run, float* out);

 private:
  void BeginRun(const RunCodes& run, float slack);

  // Of the block that starts at row `first`; as Kernels::fast_scan.
  uint32_t ScanBlock(const RunCodes& run, size_t first, float threshold, float* estimates) {
    const size_t row_size = layout_.row_size();
    const CodeBlock block = {run.data + first * row_size, BlockLayout::Width(first, run.count)};
    const size_t end = RoundUp(run.count, kBlockRows);
    const size_t lead = std::min(end, lead_rows_);
    const bool own = first + lead < end;
    const size_t later = first + lead - (own ? 0 : end);
    const size_t width = BlockLayout::Width(later, own ? run.count : run.next_count);
    const uint8_t* codes = own || run.next == nullptr ? run.data : run.next;
    const CodeBlock ahead = {codes + (width > 0 ? later * row_size : 0), width};
    return run.anchor_distance < precise_below_
               ? ScanPrecisely(block, ahead, threshold, estimates)
               : kernels_.fast_scan(query_, block, ahead, threshold, estimates);
  }

  // Scans twice, for about 14 bits of each table entry: coarse tables, then their rounding errors.
  uint32_t ScanPrecisely(CodeBlock block, CodeBlock ahead, float threshold, float* estimates);
  void PreparePreciseTables();

  const Kernels& kernels_ = kernels();
  BlockLayout layout_;
  Geometry geometry_;
  size_t lead_rows_;  // how far ahead it prefetches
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
