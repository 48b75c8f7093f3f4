// AVX2 kernels that build look-up tables and scan codes.
#ifdef __x86_64__

#include "base/matrix.h"
#include "kernels/avx2.h"

namespace pilum::avx2 {
namespace {

PILUM_AVX2 void ProductTables(const float* query, const uint32_t* bounds, size_t tables,
                              const float* codewords, size_t size, float* out) {
  for (size_t t = 0; t < tables; ++t) {
    for (size_t first = 0; first < size; first += kTableEntries, out += kTableEntries) {
      __m256 low = _mm256_setzero_ps();
      __m256 high = _mm256_setzero_ps();
      for (size_t j = bounds[t]; j < bounds[t + 1]; ++j) {
        const __m256 value = _mm256_set1_ps(query[j]);
        low = _mm256_fmadd_ps(value, _mm256_loadu_ps(codewords + j * size + first), low);
        high = _mm256_fmadd_ps(value, _mm256_loadu_ps(codewords + j * size + first + 8), high);
      }
      _mm256_storeu_ps(out, low);
      _mm256_storeu_ps(out + 8, high);
    }
  }
}

PILUM_AVX2 void BitTables(const float* query, size_t tables, float* out) {
  for (size_t t = 0; t < tables; ++t, query += 4, out += kTableEntries) {
    __m256 sums = _mm256_mul_ps(_mm256_set1_ps(query[0]), _mm256_setr_ps(0, 1, 0, 1, 0, 1, 0, 1));
    sums = _mm256_fmadd_ps(_mm256_set1_ps(query[1]), _mm256_setr_ps(0, 0, 1, 1, 0, 0, 1, 1), sums);
    sums = _mm256_fmadd_ps(_mm256_set1_ps(query[2]), _mm256_setr_ps(0, 0, 0, 0, 1, 1, 1, 1), sums);
    _mm256_storeu_ps(out, sums);
    _mm256_storeu_ps(out + 8, _mm256_add_ps(sums, _mm256_set1_ps(query[3])));
  }
}

struct LoweredTable {
  __m256 low, high;  // the entries less their minimum
  __m256 minimum;
};

PILUM_AVX2_INLINE LoweredTable LowerTable(const float* table) {
  const __m256 low = _mm256_loadu_ps(table);
  const __m256 high = _mm256_loadu_ps(table + 8);
  const __m256 minimum = MinOfLanes(_mm256_min_ps(low, high));
  return {_mm256_sub_ps(low, minimum), _mm256_sub_ps(high, minimum), minimum};
}

PILUM_AVX2 TableScale QuantizeTables(const float* values, size_t tables, uint8_t* out) {
  __m256 widest = _mm256_setzero_ps();
  __m256 offset = _mm256_setzero_ps();
  for (size_t t = 0; t < tables; ++t) {
    const LoweredTable table = LowerTable(values + t * kTableEntries);
    widest = _mm256_max_ps(widest, _mm256_max_ps(table.low, table.high));
    offset = _mm256_add_ps(offset, table.minimum);
  }
  const float range = -_mm256_cvtss_f32(MinOfLanes(_mm256_sub_ps(_mm256_setzero_ps(), widest)));
  const __m256 factor = _mm256_set1_ps(range > 1e-30F ? 255 / range : 0);
  for (size_t t = 0; t < tables; ++t) {
    const LoweredTable table = LowerTable(values + t * kTableEntries);
    const __m256i words = _mm256_packs_epi32(_mm256_cvtps_epi32(_mm256_mul_ps(table.low, factor)),
                                             _mm256_cvtps_epi32(_mm256_mul_ps(table.high, factor)));
    const __m128i bytes =
        _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + t * kTableEntries),
                     _mm_shuffle_epi32(bytes, 0xd8));
  }
  return {range / 255, _mm256_cvtss_f32(offset)};
}

// Sums of bytes in 16-bit lanes: `both` also gets each odd byte times 256, which `odd` takes out.
struct ByteSums {
  __v16hu both = {};
  __v16hu odd = {};
};

PILUM_AVX2_INLINE void AddLookups(const uint8_t* codes, const uint8_t* tables, ByteSums& sums) {
  const __m256i nibble = _mm256_set1_epi8(15);
  const __m256i bytes = Load(codes);
  const __m256i low = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(LoadHalf(tables)),
                                          _mm256_and_si256(bytes, nibble));
  const __m256i high =
      _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(LoadHalf(tables + kTableEntries)),
                          _mm256_and_si256(_mm256_srli_epi16(bytes, 4), nibble));
  const auto mean = reinterpret_cast<__v16hu>(_mm256_avg_epu8(low, high));
  sums.both += mean;
  sums.odd += mean >> 8;
}

// Adds the sums to totals of 8 rows each.
PILUM_AVX2_INLINE void AddWidened(const ByteSums& sums, __m256i* totals) {
  const auto even = reinterpret_cast<__m256i>(sums.both - (sums.odd << 8));
  const auto odd = reinterpret_cast<__m256i>(sums.odd);
  const __m256i rows[2] = {_mm256_unpacklo_epi16(even, odd), _mm256_unpackhi_epi16(even, odd)};
  for (size_t v = 0; v < 2; ++v) {
    totals[v] = _mm256_add_epi32(totals[v], _mm256_cvtepu16_epi32(_mm256_castsi256_si128(rows[v])));
    totals[v + 2] = _mm256_add_epi32(totals[v + 2],
                                     _mm256_cvtepu16_epi32(_mm256_extracti128_si256(rows[v], 1)));
  }
}

template <int kFactors>
PILUM_AVX2 uint32_t ScanBlock(const FastScanQuery& query, CodeBlock block, CodeBlock ahead,
                              float threshold, float* estimates) {
  constexpr size_t kBytesPerSum = 256;  // 256 * 255 fits 16 bits
  constexpr size_t kPair = 2 * kTableEntries;
  const size_t width = block.width;
  const uint8_t* tables = query.tables;
  __m256i totals[4] = {};
  for (size_t left = query.code_bytes; left > 0;) {
    size_t count = left < kBytesPerSum ? left : kBytesPerSum;
    left -= count;
    ByteSums sums;
    for (; count >= 4; count -= 4, ahead.bytes += 4 * ahead.width) {
      PrefetchLine(ahead.bytes);
      PrefetchLine(ahead.bytes + 2 * ahead.width);
      for (size_t j = 0; j < 4; ++j) AddLookups(block.bytes + j * width, tables + j * kPair, sums);
      block.bytes += 4 * width;
      tables += 4 * kPair;
    }
    for (; count > 0; --count, ahead.bytes += ahead.width, block.bytes += width, tables += kPair) {
      PrefetchLine(ahead.bytes);
      AddLookups(block.bytes, tables, sums);
    }
    AddWidened(sums, totals);
  }
  for (size_t half = 0; half <= 2 * size_t{kFactors}; ++half) {
    PrefetchLine(ahead.bytes + 2 * half * ahead.width);
  }

  uint32_t below = 0;
#pragma GCC unroll 4
  for (size_t v = 0; v < 4; ++v) {
    const float* factors =
        reinterpret_cast<const float*>(block.bytes) + (8 * v < width ? 8 * v : 0);
    __m256 value = _mm256_fmadd_ps(_mm256_cvtepi32_ps(totals[v]), _mm256_set1_ps(query.scale),
                                   _mm256_set1_ps(query.offset));
    if constexpr (kFactors >= 2) value = _mm256_mul_ps(value, _mm256_loadu_ps(factors + width));
    if constexpr (kFactors >= 1) {
      value = _mm256_add_ps(value,
                            _mm256_fmadd_ps(_mm256_loadu_ps(factors), _mm256_set1_ps(query.weight),
                                            _mm256_set1_ps(query.base)));
    }
    if constexpr (kFactors >= 3) {
      value = _mm256_fnmadd_ps(_mm256_loadu_ps(factors + 2 * width), _mm256_set1_ps(query.slack),
                               value);
    }
    _mm256_storeu_ps(estimates + 8 * v, value);
    const __m256 hits = _mm256_cmp_ps(value, _mm256_set1_ps(threshold), _CMP_LT_OQ);
    below |= static_cast<uint32_t>(_mm256_movemask_ps(hits)) << (8 * v);
  }
  return below;
}

uint32_t FastScan(const FastScanQuery& query, CodeBlock block, CodeBlock ahead, float threshold,
                  float* estimates) {
  static constexpr decltype(&FastScan) kByFactors[] = {ScanBlock<0>, ScanBlock<1>, ScanBlock<2>,
                                                       ScanBlock<3>};
  return kByFactors[query.num_factors](query, block, ahead, threshold, estimates);
}

template <int kWidth>
PILUM_AVX2 void DotsOfWidth(const PackedRows& rows, const uint32_t* positions, size_t count,
                            int32_t* out) {
  for (size_t i = 0; i < count; ++i) {
    const uint8_t* code = rows.codes + positions[i] * rows.stride;
    const int16_t* query = rows.query;
    __v8si sums = {};
    for (size_t g = 0; g < rows.groups; ++g, code += 32) {
      const auto lanes = reinterpret_cast<__v16hu>(Load(code));
#pragma GCC unroll 16
      for (int shift = 0; shift < 16; shift += kWidth, query += 16) {
        __v16hu values = lanes >> shift;
        if (shift + kWidth < 16) values &= static_cast<uint16_t>((1 << kWidth) - 1);
        sums += reinterpret_cast<__v8si>(
            _mm256_madd_epi16(reinterpret_cast<__m256i>(values), Load(query)));
      }
    }
    const auto wide = reinterpret_cast<__m256i>(sums);
    __m128i sum = _mm_add_epi32(_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1));
    sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0x4e));
    out[i] = _mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0xb1)));
  }
}

void PackedDots(const PackedRows& rows, const uint32_t* positions, size_t count, int32_t* out) {
  static constexpr decltype(&PackedDots) kByWidth[] = {DotsOfWidth<1>, DotsOfWidth<2>,
                                                       DotsOfWidth<4>, DotsOfWidth<8>};
  kByWidth[__builtin_ctz(rows.width)](rows, positions, count, out);
}

}  // namespace

void AddScanKernels(Kernels& table) {
  table.product_tables = ProductTables;
  table.bit_tables = BitTables;
  table.quantize_tables = QuantizeTables;
  table.fast_scan = FastScan;
  table.packed_dots = PackedDots;
}

}  // namespace pilum::avx2

#endif
