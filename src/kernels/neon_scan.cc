// NEON kernels that build look-up tables and scan blocks of codes.
#ifdef __aarch64__

#include <algorithm>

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

// Adds up the look-ups of block[begin .. end) for each row. The even bytes of a half block belong
// to 8 of the first 16 rows, and the odd bytes to 8 of the others.
inline void AddLookups(const uint8_t* tables, const uint8_t* block, const uint8_t* ahead,
                       size_t begin, size_t end, uint32x4_t* totals) {
  uint16x8_t both[2] = {};  // the even bytes, and the odd ones times 256
  uint16x8_t odd[2] = {};
  for (size_t at = begin; at < end; at += kBlockRows) {
    __builtin_prefetch(ahead + at);
    const uint8x16_t low = vld1q_u8(tables + at);
    const uint8x16_t high = vld1q_u8(tables + at + kTableEntries);
    for (size_t half = 0; half < 2; ++half) {
      const uint8x16_t bytes = vld1q_u8(block + at + 16 * half);
      const uint16x8_t mean = vreinterpretq_u16_u8(
          vrhaddq_u8(vqtbl1q_u8(low, bytes & 15), vqtbl1q_u8(high, bytes >> 4)));
      both[half] += mean;
      odd[half] = vsraq_n_u16(odd[half], mean, 8);
    }
  }
  const uint16x8_t sums[4] = {both[0] - (odd[0] << 8), both[1] - (odd[1] << 8), odd[0], odd[1]};
  for (size_t v = 0; v < 4; ++v) {
    totals[2 * v] = vaddw_u16(totals[2 * v], vget_low_u16(sums[v]));
    totals[2 * v + 1] = vaddw_high_u16(totals[2 * v + 1], sums[v]);
  }
}

template <int kFactors>
uint32_t ScanBlock(const FastScanQuery& query, const uint8_t* block, const uint8_t* ahead,
                   float threshold, float* estimates) {
  constexpr size_t kSpan = 256 * kBlockRows;  // 256 * 255 fits 16 bits
  const size_t end = query.code_bytes * kBlockRows;
  uint32x4_t totals[8] = {};
  for (size_t at = 0; at < end; at += kSpan) {
    AddLookups(query.tables, block, ahead, at, std::min(at + kSpan, end), totals);
  }
  for (int line = 0; line < 2 * kFactors; ++line) __builtin_prefetch(ahead + end + 64L * line);

  const FastScanQuery terms = query;  // which the stores below cannot change
  uint32x4_t below = {};
#pragma GCC unroll 8
  for (size_t v = 0; v < 8; ++v) {
    const auto factor = [&](size_t f) {
      return LoadFloats(block + end + (f * kBlockRows + 4 * v) * sizeof(float));
    };
    float32x4_t value =
        vfmaq_n_f32(vdupq_n_f32(terms.offset), vcvtq_f32_u32(totals[v]), terms.scale);
    if constexpr (kFactors >= 2) value *= factor(1);
    if constexpr (kFactors >= 1) value += factor(0) + terms.base;
    if constexpr (kFactors >= 3) value = vfmsq_n_f32(value, factor(2), terms.slack);
    vst1q_f32(estimates + 4 * v, value);
    below |= vcltq_f32(value, vdupq_n_f32(threshold)) & (uint32x4_t{1, 2, 4, 8} << (4 * v));
  }
  return vaddvq_u32(below);
}

uint32_t FastScan(const FastScanQuery& query, const uint8_t* block, const uint8_t* ahead,
                  float threshold, float* estimates) {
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
