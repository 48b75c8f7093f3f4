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

// Of 16 rows from `first`. Rows past the block's width take those of its first rows.
PILUM_AVX512_INLINE __m512 LoadFactors(const uint8_t* factors, size_t first, size_t width) {
  const auto offset = [&](size_t row) { return row < width ? row * sizeof(float) : 0; };
  return _mm512_castsi512_ps(
      Join(LoadHalf(factors + offset(first)), LoadHalf(factors + offset(first + 8))));
}

template <int kFactors>
PILUM_AVX512 uint32_t ScanBlock(const FastScanQuery& query, CodeBlock block, CodeBlock ahead,
                                float threshold, float* estimates) {
  constexpr size_t kBytesPerSum = 256;  // 256 * 255 fits 16 bits
  constexpr size_t kPair = 2 * kTableEntries;
  const size_t width = block.width;
  const uint8_t* tables = query.tables;
  Int32s even = {};
  Int32s odd = {};
  for (size_t left = query.code_bytes; left > 0;) {
    size_t count = std::min(left, kBytesPerSum);
    left -= count;
    ByteSums sums;
#pragma GCC unroll 2
    for (; count >= 2; count -= 2, ahead.bytes += 2 * ahead.width) {
      __builtin_prefetch(ahead.bytes);
      AddLookups(Join(LoadHalf(block.bytes), LoadHalf(block.bytes + width)),
                 _mm512_loadu_si512(tables), sums);
      block.bytes += 2 * width;
      tables += 2 * kPair;
    }
    if (count == 1) {
      __builtin_prefetch(ahead.bytes);
      AddLookups(LoadPadded(block.bytes), LoadPadded(tables), sums);
      block.bytes += width;
      ahead.bytes += ahead.width;
    }
    even += RowTotals(sums.both - (sums.odd << 8));
    odd += RowTotals(sums.odd);
  }
  for (size_t half = 0; half <= 2 * size_t{kFactors}; ++half) {
    __builtin_prefetch(ahead.bytes + 2 * half * ahead.width);
  }

  constexpr Int32s kTurns = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
  const size_t stride = width * sizeof(float);
  uint32_t below = 0;
#pragma GCC unroll 2
  for (size_t v = 0; v < 2; ++v) {
    const Int32s turns = kTurns + static_cast<int32_t>(8 * v);
    const __m512i totals =
        _mm512_permutex2var_epi32(reinterpret_cast<__m512i>(even), reinterpret_cast<__m512i>(turns),
                                  reinterpret_cast<__m512i>(odd));
    __m512 value = _mm512_fmadd_ps(ToFloats(reinterpret_cast<Int32s>(totals)),
                                   _mm512_set1_ps(query.scale), _mm512_set1_ps(query.offset));
    if constexpr (kFactors >= 2) value *= LoadFactors(block.bytes + stride, 16 * v, width);
    if constexpr (kFactors >= 1) value += LoadFactors(block.bytes, 16 * v, width) + query.base;
    if constexpr (kFactors >= 3) {
      value = _mm512_fnmadd_ps(LoadFactors(block.bytes + 2 * stride, 16 * v, width),
                               _mm512_set1_ps(query.slack), value);
    }
    _mm512_storeu_ps(estimates + 16 * v, value);
    const uint32_t hits = _mm512_cmp_ps_mask(value, _mm512_set1_ps(threshold), _CMP_LT_OQ);
    below |= hits << (16 * v);
  }
  return below;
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
  table.fast_scan = FastScan;
}

}  // namespace pilum::avx512

#endif
