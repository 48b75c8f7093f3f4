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
    const RunBlocks blocks(*this, run, slack);
    std::array<float, kBlockRows> estimates;
    for (; first < run.count; first += kBlockRows) {
      uint32_t allowed = mask != nullptr ? mask[first / kBlockRows] : ~0U;
      allowed &= ~0U >> (kBlockRows - std::min(run.count - first, kBlockRows));
      if (allowed == 0) continue;
      allowed &= blocks.Scan(first, best.threshold(), estimates.data());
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
  // The blocks of one run. It is a local value, so that its fields stay in registers.
  class RunBlocks {
   public:
    RunBlocks(BlockScanner& scanner, const RunCodes& run, float slack)
        : scanner_(scanner),
          codes_(run.data),
          count_(run.count),
          next_count_(run.next_count),
          next_(run.next != nullptr ? run.next : run.data),
          row_size_(scanner.layout_.row_size()),
          end_(RoundUp(run.count, kBlockRows)),
          lead_(std::min(end_, scanner.lead_rows_)),
          precise_(run.anchor_distance < scanner.precise_below_) {
      scanner.query_.base = run.anchor_distance;
      scanner.query_.slack = slack;
      scanner.query_.weight = RowTermWeight(scanner.geometry_, run.anchor_distance);
    }

    // Of the block that starts at row `first`; as Kernels::fast_scan.
    [[gnu::always_inline]] uint32_t Scan(size_t first, float threshold, float* estimates) const {
      const size_t rows = std::min(count_ - first, kBlockRows);
      const CodeBlock block = {codes_ + first * row_size_, RoundUp(rows, kBlockStep)};
      const bool own = first + lead_ < end_;
      const size_t later = first + lead_ - (own ? 0 : end_);
      const size_t width = BlockLayout::Width(later, own ? count_ : next_count_);
      const CodeBlock ahead = {(own ? codes_ : next_) + (width > 0 ? later * row_size_ : 0), width};
      return precise_
                 ? scanner_.ScanPrecisely(block, ahead, threshold, estimates)
                 : scanner_.kernels_.fast_scan(scanner_.query_, block, ahead, threshold, estimates);
    }

   private:
    BlockScanner& scanner_;
    const uint8_t* codes_;
    size_t count_;
    size_t next_count_;
    const uint8_t* next_;
    size_t row_size_;
    size_t end_;
    size_t lead_;
    bool precise_;
  };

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
