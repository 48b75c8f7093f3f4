// NEON kernels that build look-up tables and scan blocks of codes.
#ifdef __aarch64__

#include <algorithm>

#include "base/matrix.h"
#include "kernels/neon.h"

namespace pilum::neon {
namespace {

void ProductTables(const float* query, const uint32_t* bounds, size_t tables,
                   const float* codewords, size_t size, float* out) {
  for (size_t t = 0; t < tables; ++t) {
    for (size_t first = 0; first < size; first += kTableEntries, out += kTableEntries) {
      float32x4_t sums[4] = {};
      for (size_t j = bounds[t]; j < bounds[t + 1]; ++j) {
        for (size_t v = 0; v < 4; ++v) {
          sums[v] = vfmaq_n_f32(sums[v], vld1q_f32(codewords + j * size + first + 4 * v), query[j]);
        }
      }
      for (size_t v = 0; v < 4; ++v) vst1q_f32(out + 4 * v, sums[v]);
    }
  }
}

void BitTables(const float* query, size_t tables, float* out) {
  for (size_t t = 0; t < tables; ++t, query += 4, out += kTableEntries) {
    const float32x4_t first =
        vfmaq_n_f32(float32x4_t{0, 1, 0, 1} * query[0], float32x4_t{0, 0, 1, 1}, query[1]);
    const float32x4_t second = first + query[2];
    const float last = query[3];
    vst1q_f32(out, first);
    vst1q_f32(out + 4, second);
    vst1q_f32(out + 8, first + last);
    vst1q_f32(out + 12, second + last);
  }
}

struct LoweredTable {
  float32x4_t entries[4];  // less their minimum
  float minimum;
};

inline LoweredTable LowerTable(const float* values) {
  float32x4_t v[4];
  for (size_t i = 0; i < 4; ++i) v[i] = vld1q_f32(values + 4 * i);
  const float minimum = vminvq_f32(vminq_f32(vminq_f32(v[0], v[1]), vminq_f32(v[2], v[3])));
  return {{v[0] - minimum, v[1] - minimum, v[2] - minimum, v[3] - minimum}, minimum};
}

TableScale QuantizeTables(const float* values, size_t tables, uint8_t* out) {
  float32x4_t widest = {};
  float offset = 0;
  for (size_t t = 0; t < tables; ++t) {
    const LoweredTable table = LowerTable(values + t * kTableEntries);
    const float32x4_t* v = table.entries;
    widest = vmaxq_f32(widest, vmaxq_f32(vmaxq_f32(v[0], v[1]), vmaxq_f32(v[2], v[3])));
    offset += table.minimum;
  }
  const float range = vmaxvq_f32(widest);
  const float factor = range > 1e-30F ? 255 / range : 0;
  for (size_t t = 0; t < tables; ++t) {
    const LoweredTable table = LowerTable(values + t * kTableEntries);
    uint32x4_t rounded[4];
    for (size_t v = 0; v < 4; ++v) rounded[v] = vcvtnq_u32_f32(table.entries[v] * factor);
    vst1q_u8(out + t * kTableEntries, Narrow(rounded));
  }
  return {range / 255, offset};
}

// Adds up each row's look-ups of code bytes [begin, end).
inline void AddLookups(const uint8_t* tables, CodeBlock block, CodeBlock ahead, size_t begin,
                       size_t end, uint32x4_t* totals) {
  uint16x8_t sums[4] = {};
  for (size_t j = begin; j < end; ++j) {
    PrefetchLine(ahead.bytes + j * ahead.width);
    const uint8x16_t low = vld1q_u8(tables + 2 * j * kTableEntries);
    const uint8x16_t high = vld1q_u8(tables + (2 * j + 1) * kTableEntries);
    for (size_t half = 0; half < 2; ++half) {
      const uint8x16_t bytes = vld1q_u8(block.bytes + j * block.width + 16 * half);
      const uint8x16_t mean = vrhaddq_u8(vqtbl1q_u8(low, bytes & 15), vqtbl1q_u8(high, bytes >> 4));
      sums[2 * half] = vaddw_u8(sums[2 * half], vget_low_u8(mean));
      sums[2 * half + 1] = vaddw_high_u8(sums[2 * half + 1], mean);
    }
  }
  for (size_t v = 0; v < 4; ++v) {
    totals[2 * v] = vaddw_u16(totals[2 * v], vget_low_u16(sums[v]));
    totals[2 * v + 1] = vaddw_high_u16(totals[2 * v + 1], sums[v]);
  }
}

template <int kFactors>
uint32_t ScanBlock(const FastScanQuery& query, CodeBlock block, CodeBlock ahead, float threshold,
                   float* estimates) {
  constexpr size_t kBytesPerSum = 256;  // 256 * 255 fits 16 bits
  const size_t end = query.code_bytes;
  uint32x4_t totals[8] = {};
  for (size_t j = 0; j < end; j += kBytesPerSum) {
    AddLookups(query.tables, block, ahead, j, std::min(j + kBytesPerSum, end), totals);
  }
  ahead.bytes += end * ahead.width;
  for (size_t half = 0; half <= 2 * size_t{kFactors}; ++half) {
    PrefetchLine(ahead.bytes + 2 * half * ahead.width);
  }

  const FastScanQuery terms = query;  // which the stores below cannot change
  const uint8_t* factors = block.bytes + end * block.width;
  uint32x4_t below = {};
#pragma GCC unroll 8
  for (size_t v = 0; v < 8; ++v) {
    const size_t row = 4 * v < block.width ? 4 * v : 0;
    const auto factor = [&](size_t f) {
      return LoadFloats(factors + (f * block.width + row) * sizeof(float));
    };
    float32x4_t value =
        vfmaq_n_f32(vdupq_n_f32(terms.offset), vcvtq_f32_u32(totals[v]), terms.scale);
    if constexpr (kFactors >= 2) value *= factor(1);
    if constexpr (kFactors >= 1)
      value += vfmaq_n_f32(vdupq_n_f32(terms.base), factor(0), terms.weight);
    if constexpr (kFactors >= 3) value = vfmsq_n_f32(value, factor(2), terms.slack);
    vst1q_f32(estimates + 4 * v, value);
    below |= vcltq_f32(value, vdupq_n_f32(threshold)) & (uint32x4_t{1, 2, 4, 8} << (4 * v));
  }
  return vaddvq_u32(below);
}

uint32_t FastScan(const FastScanQuery& query, CodeBlock block, CodeBlock ahead, float threshold,
                  float* estimates) {
  static constexpr decltype(&FastScan) kByFactors[] = {ScanBlock<0>, ScanBlock<1>, ScanBlock<2>,
                                                       ScanBlock<3>};
  return kByFactors[query.num_factors](query, block, ahead, threshold, estimates);
}

}  // namespace

void AddScanKernels(Kernels& table) {
  table.product_tables = ProductTables;
  table.bit_tables = BitTables;
  table.quantize_tables = QuantizeTables;
  table.fast_scan = FastScan;
}

}  // namespace pilum::neon

#endif
