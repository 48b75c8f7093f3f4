// AVX-512 kernels that build look-up tables and scan blocks of codes.
#ifdef __x86_64__

#include <algorithm>

#include "base/matrix.h"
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

PILUM_AVX512 void BitTables(const float* query, size_t tables, float* out) {
  const __m512 bits[] = {ToFloats(kLanes & 1), ToFloats((kLanes >> 1) & 1),
                         ToFloats((kLanes >> 2) & 1), ToFloats(kLanes >> 3)};
  for (size_t t = 0; t < tables; ++t, query += 4, out += kTableEntries) {
    __m512 sums = _mm512_set1_ps(query[0]) * bits[0];
    for (size_t b = 1; b < 4; ++b) sums = _mm512_fmadd_ps(_mm512_set1_ps(query[b]), bits[b], sums);
    _mm512_storeu_ps(out, sums);
  }
}

PILUM_AVX512_INLINE __m512 MinOfLanes(__m512 values) {
#pragma GCC unroll 4
  for (int apart = 8; apart > 0; apart /= 2) {
    const auto partners = reinterpret_cast<__m512i>(kLanes ^ apart);
    values = _mm512_min_ps(values, _mm512_permutexvar_ps(partners, values));
  }
  return values;
}

PILUM_AVX512 TableScale QuantizeTables(const float* values, size_t tables, uint8_t* out) {
  __m512 widest = _mm512_setzero_ps();
  float offset = 0;
  for (size_t t = 0; t < tables; ++t) {
    const __m512 table = _mm512_loadu_ps(values + t * kTableEntries);
    const __m512 minimum = MinOfLanes(table);
    widest = _mm512_max_ps(widest, table - minimum);
    offset += minimum[0];
    StoreUnaligned<float>(out + t * kTableEntries, minimum[0]);  // until the table is written
  }
  const float range = -MinOfLanes(-widest)[0];
  const float factor = range > 1e-30F ? 255 / range : 0;
  for (size_t t = 0; t < tables; ++t, values += kTableEntries, out += kTableEntries) {
    constexpr float kRounder = 0x1p23F;  // adding it leaves the nearest integer in the lowest bits
    const __m512 scaled = (_mm512_loadu_ps(values) - LoadUnaligned<float>(out)) * factor;
    StoreLowBytes(out, _mm512_castps_si512(scaled + kRounder));
  }
  return {range / 255, offset};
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

// Adds the sums to totals of 16 rows each. Both halves of a register hold sums of the same rows.
PILUM_AVX512_INLINE void AddWidened(const ByteSums& sums, Int32s* totals) {
  const auto even = reinterpret_cast<__m512i>(sums.both - (sums.odd << 8));
  const auto odd = reinterpret_cast<__m512i>(sums.odd);
  const Int32s lower = kLanes + (kLanes & 8);
  const __m512i rows = _mm512_add_epi16(  // the even ones, then the odd ones
      _mm512_permutex2var_epi32(even, reinterpret_cast<__m512i>(lower), odd),
      _mm512_permutex2var_epi32(even, reinterpret_cast<__m512i>(lower + 8), odd));
  for (int v = 0; v < 2; ++v) {
    const Int32s word = (kLanes & 1) * 16 + (kLanes >> 1) + 8 * v;
    const auto picks = reinterpret_cast<__m512i>(word * 0x0202 + 0x0100);
    totals[v] += reinterpret_cast<Int32s>(_mm512_permutexvar_epi8(picks, rows)) & 0xffff;
  }
}

// Of 16 rows from `first`. Rows past the block's width take those of its first rows.
PILUM_AVX512_INLINE __m512 LoadFactors(const uint8_t* factors, size_t first, size_t width) {
  if (width == kBlockRows) return _mm512_loadu_ps(factors + first * sizeof(float));
  const auto offset = [&](size_t row) { return row < width ? row * sizeof(float) : 0; };
  return _mm512_castsi512_ps(
      Join(LoadHalf(factors + offset(first)), LoadHalf(factors + offset(first + 8))));
}

template <int kFactors, bool kFull>
PILUM_AVX512 uint32_t ScanBlock(const FastScanQuery& query, CodeBlock block, CodeBlock ahead,
                                float threshold, float* estimates) {
  constexpr size_t kBytesPerSum = 256;  // 256 * 255 fits 16 bits
  constexpr size_t kPair = 2 * kTableEntries;
  const size_t width = kFull ? kBlockRows : block.width;
  const uint8_t* tables = query.tables;
  Int32s totals[2] = {};
  for (size_t left = query.code_bytes; left > 0;) {
    size_t count = std::min(left, kBytesPerSum);
    left -= count;
    ByteSums sums;
#pragma GCC unroll 2
    for (; count >= 2; count -= 2, ahead.bytes += 2 * ahead.width) {
      PrefetchLine(ahead.bytes);
      AddLookups(kFull ? _mm512_loadu_si512(block.bytes)
                       : Join(LoadHalf(block.bytes), LoadHalf(block.bytes + width)),
                 _mm512_loadu_si512(tables), sums);
      block.bytes += 2 * width;
      tables += 2 * kPair;
    }
    if (count == 1) {
      PrefetchLine(ahead.bytes);
      AddLookups(LoadPadded(block.bytes), LoadPadded(tables), sums);
      block.bytes += width;
      ahead.bytes += ahead.width;
    }
    AddWidened(sums, totals);
  }
  for (size_t half = 0; half <= 2 * size_t{kFactors}; ++half) {
    PrefetchLine(ahead.bytes + 2 * half * ahead.width);
  }

  const size_t stride = width * sizeof(float);
  uint32_t below = 0;
#pragma GCC unroll 2
  for (size_t v = 0; v < 2; ++v) {
    __m512 value = _mm512_fmadd_ps(ToFloats(totals[v]), _mm512_set1_ps(query.scale),
                                   _mm512_set1_ps(query.offset));
    if constexpr (kFactors >= 2) value *= LoadFactors(block.bytes + stride, 16 * v, width);
    if constexpr (kFactors >= 1) {
      value += _mm512_fmadd_ps(LoadFactors(block.bytes, 16 * v, width),
                               _mm512_set1_ps(query.weight), _mm512_set1_ps(query.base));
    }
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
  static constexpr decltype(&FastScan) kByFactors[][2] = {
      {ScanBlock<0, false>, ScanBlock<0, true>},
      {ScanBlock<1, false>, ScanBlock<1, true>},
      {ScanBlock<2, false>, ScanBlock<2, true>},
      {ScanBlock<3, false>, ScanBlock<3, true>}};
  const size_t full = block.width / kBlockRows;
  return kByFactors[query.num_factors][full](query, block, ahead, threshold, estimates);
}

}  // namespace

void AddScanKernels(Kernels& table) {
  table.product_tables = ProductTables;
  table.bit_tables = BitTables;
  table.quantize_tables = QuantizeTables;
  table.fast_scan = FastScan;
}

}  // namespace pilum::avx512

#endif
