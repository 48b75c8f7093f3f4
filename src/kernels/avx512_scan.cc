// AVX-512 kernels that build look-up tables and scan blocks of codes.
#ifdef __x86_64__

#include <algorithm>

#include "kernels/avx512.h"

namespace pilum::avx512 {
namespace {

PILUM_AVX512 void ProductTables(const float* query, const uint32_t* bounds, size_t tables,
                                const float* codewords, size_t size, float* out) {
  for (size_t t = 0; t < tables; ++t) {
    for (size_t first = 0; first < size; first += kTableEntries, out += kTableEntries) {
      __m512 sums = _mm512_setzero_ps();
      for (size_t j = bounds[t]; j < bounds[t + 1]; ++j) {
        sums = _mm512_fmadd_ps(_mm512_set1_ps(query[j]),
                               _mm512_loadu_ps(codewords + j * size + first), sums);
      }
      _mm512_storeu_ps(out, sums);
    }
  }
}

// Sums of bytes in 16-bit lanes: `both` also gets each odd byte times 256, which `odd` takes out.
struct ByteSums {
  Words both = {};
  Words odd = {};
};

// Looks up the low nibble of each byte: the lower half's in one of the four tables, and the upper
// half's two tables on.
PILUM_AVX512_INLINE __m512i LookUp(Words bytes, __m512i tables, int table) {
  const __m512i offsets = Join(_mm256_set1_epi8(static_cast<char>(table * kTableEntries)),
                               _mm256_set1_epi8(static_cast<char>((table + 2) * kTableEntries)));
  constexpr int kAndThenOr = 0xea;
  const __m512i entries = _mm512_ternarylogic_epi32(reinterpret_cast<__m512i>(bytes),
                                                    _mm512_set1_epi8(15), offsets, kAndThenOr);
  return _mm512_permutexvar_epi8(entries, tables);
}

// Two code bytes of each row, one in each half of `codes`.
PILUM_AVX512_INLINE void AddLookups(__m512i codes, __m512i tables, ByteSums& sums) {
  const auto bytes = reinterpret_cast<Words>(codes);
  const auto mean = reinterpret_cast<Words>(
      _mm512_avg_epu8(LookUp(bytes, tables, 0), LookUp(bytes >> 4, tables, 1)));
  sums.both += mean;
  sums.odd += mean >> 8;
}

// Both halves hold sums of the same 16 rows.
PILUM_AVX512_INLINE Int32s RowTotals(Words sums) {
  using HalfWords = uint16_t __attribute__((vector_size(32)));
  const auto lanes = reinterpret_cast<__m512i>(sums);
  return __builtin_convertvector(
      reinterpret_cast<HalfWords>(_mm512_castsi512_si256(lanes)) +
          reinterpret_cast<HalfWords>(_mm512_extracti64x4_epi64(lanes, 1)),
      Int32s);
}

template <int kFactors>
PILUM_AVX512 uint32_t ScanBlock(const FastScanQuery& query, const uint8_t* block,
                                const uint8_t* ahead, float threshold, float* estimates) {
  constexpr size_t kBytesPerSum = 256;  // 256 * 255 fits 16 bits
  const size_t end = query.code_bytes * kBlockRows;
  const uint8_t* tables = query.tables;  // a code byte's 32 rows are as long as its two tables
  Int32s totals[2] = {};
  for (size_t at = 0; at < end;) {
    const size_t stop = std::min(at + kBytesPerSum * kBlockRows, end);
    ByteSums sums;
#pragma GCC unroll 2
    for (; at + 64 <= stop; at += 64) {
      __builtin_prefetch(ahead + at);
      AddLookups(_mm512_loadu_si512(block + at), _mm512_loadu_si512(tables + at), sums);
    }
    if (at < stop) {
      __builtin_prefetch(ahead + at);
      AddLookups(LoadPadded(block + at), LoadPadded(tables + at), sums);
      at = stop;
    }
    totals[0] += RowTotals(sums.both - (sums.odd << 8));
    totals[1] += RowTotals(sums.odd);
  }
  for (int line = 0; line < 2 * kFactors; ++line) __builtin_prefetch(ahead + end + 64L * line);

  const auto* factors = reinterpret_cast<const float*>(block + end);
  uint32_t below = 0;
#pragma GCC unroll 2
  for (size_t v = 0; v < 2; ++v, factors += 16) {
    __m512 value = _mm512_fmadd_ps(ToFloats(totals[v]), _mm512_set1_ps(query.scale),
                                   _mm512_set1_ps(query.offset));
    if constexpr (kFactors >= 2) value *= _mm512_loadu_ps(factors + kBlockRows);
    if constexpr (kFactors >= 1) value += _mm512_loadu_ps(factors) + query.base;
    if constexpr (kFactors >= 3) {
      value = _mm512_fnmadd_ps(_mm512_loadu_ps(factors + 2 * kBlockRows),
                               _mm512_set1_ps(query.slack), value);
    }
    _mm512_storeu_ps(estimates + 16 * v, value);
    const uint32_t hits = _mm512_cmp_ps_mask(value, _mm512_set1_ps(threshold), _CMP_LT_OQ);
    below |= hits << (16 * v);
  }
  return below;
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
  table.fast_scan = FastScan;
}

}  // namespace pilum::avx512

#endif
