// AVX-512 kernels for distances and products of rows. Of rows at given positions, four at a time
// share the loads of the other side, and hide each other's latency.
#ifdef __x86_64__

#include "kernels/avx512.h"
#include "kernels/instruction_sets.h"

namespace pilum::avx512 {
namespace {

PILUM_AVX512_INLINE __m256 AddHalves(__m512 values) {
  const __m512i all = _mm512_castps_si512(values);
  return _mm256_add_ps(_mm256_castsi256_ps(_mm512_castsi512_si256(all)),
                       _mm256_castsi256_ps(_mm512_extracti64x4_epi64(all, 1)));
}

PILUM_AVX512 float L2(const float* a, const float* b, size_t n) {
  if (n % 8 != 0) return Avx2Kernels().l2(a, b, n);
  __m512 sums[2] = {};
  size_t i = 0;
  for (; i + 32 <= n; i += 32) {
    for (size_t v = 0; v < 2; ++v) {
      const __m512 difference = _mm512_loadu_ps(a + i + 16 * v) - _mm512_loadu_ps(b + i + 16 * v);
      sums[v] = _mm512_fmadd_ps(difference, difference, sums[v]);
    }
  }
  __m256 sum = AddHalves(sums[0]) + AddHalves(sums[1]);
  for (; i < n; i += 8) {
    const __m256 difference = _mm256_loadu_ps(a + i) - _mm256_loadu_ps(b + i);
    sum = _mm256_fmadd_ps(difference, difference, sum);
  }
  __m128 four = _mm256_castps256_ps128(sum) + _mm256_extractf128_ps(sum, 1);
  four += _mm_movehl_ps(four, four);
  return four[0] + four[1];
}

PILUM_AVX512_INLINE int32_t SumOfLanes(Int32s lanes) {
  const __m256i half = SumOfHalves(lanes);
  __m128i sum = _mm_add_epi32(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
  sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0x4e));
  return _mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0xb1)));
}

// A group's codes go into both halves of a register, which then take neighbouring fields.
template <int kWidth, size_t kRows>
PILUM_AVX512_INLINE void DotsOfRows(const PackedRows& rows, const uint32_t* positions,
                                    int32_t* out) {
  const int16_t* query = rows.query;
  Int32s sums[kRows] = {};
  for (size_t g = 0; g < rows.groups; ++g) {
    Words lanes[kRows];
    for (size_t r = 0; r < kRows; ++r) {
      const __m256i codes = LoadHalf(rows.codes + positions[r] * rows.stride + 32 * g);
      lanes[r] = reinterpret_cast<Words>(_mm512_srlv_epi16(
          _mm512_broadcast_i64x4(codes), Join(_mm256_setzero_si256(), _mm256_set1_epi16(kWidth))));
    }
#pragma GCC unroll 8
    for (int shift = 0; shift < 16; shift += 2 * kWidth, query += 32) {
      const __m512i weights = _mm512_loadu_si512(query);
      for (size_t r = 0; r < kRows; ++r) {
        const Words values = (lanes[r] >> shift) & ((1 << kWidth) - 1);
        AddWordProducts(reinterpret_cast<__m512i>(values), weights, sums[r]);
      }
    }
  }
  for (size_t r = 0; r < kRows; ++r) out[r] = SumOfLanes(sums[r]);
}

template <int kWidth>
PILUM_AVX512 void DotsOfWidth(const PackedRows& rows, const uint32_t* positions, size_t count,
                              int32_t* out) {
  size_t i = 0;
  for (; i + 4 <= count; i += 4) DotsOfRows<kWidth, 4>(rows, positions + i, out + i);
  for (; i < count; ++i) DotsOfRows<kWidth, 1>(rows, positions + i, out + i);
}

void PackedDots(const PackedRows& rows, const uint32_t* positions, size_t count, int32_t* out) {
  static constexpr decltype(&PackedDots) kByWidth[] = {DotsOfWidth<1>, DotsOfWidth<2>,
                                                       DotsOfWidth<4>, DotsOfWidth<8>};
  kByWidth[__builtin_ctz(rows.width)](rows, positions, count, out);
}

// The instruction for bytes wants one side unsigned, so 128 is added to each value of `other`.
template <bool kWords>
PILUM_AVX512_INLINE void AddProducts(__m512i own, __m512i other, Int32s& sums) {
  if constexpr (kWords) {
    AddWordProducts(own, other, sums);
  } else {
    AddByteProducts(other ^ _mm512_set1_epi8(-128), own, sums);
  }
}

// What AddProducts adds to every product with this row of bytes: its product with zeros.
PILUM_AVX512_INLINE int32_t ByteExcess(const uint8_t* own, size_t stride) {
  Int32s sums = {};
  size_t at = 0;
  for (; at + 64 <= stride; at += 64) {
    AddProducts<false>(_mm512_loadu_si512(own + at), _mm512_setzero_si512(), sums);
  }
  if (at < stride) AddProducts<false>(LoadPadded(own + at), _mm512_setzero_si512(), sums);
  return SumOfLanes(sums);
}

template <bool kWords, size_t kRows>
PILUM_AVX512_INLINE void DotsWithRow(const uint8_t* own, int32_t excess, const uint8_t* rows,
                                     size_t stride, const uint32_t* positions, int32_t* out) {
  Int32s sums[kRows] = {};
  size_t at = 0;
  for (; at + 64 <= stride; at += 64) {
    const __m512i values = _mm512_loadu_si512(own + at);
    for (size_t r = 0; r < kRows; ++r) {
      AddProducts<kWords>(values, _mm512_loadu_si512(rows + positions[r] * stride + at), sums[r]);
    }
  }
  if (at < stride) {
    const __m512i values = LoadPadded(own + at);
    for (size_t r = 0; r < kRows; ++r) {
      AddProducts<kWords>(values, LoadPadded(rows + positions[r] * stride + at), sums[r]);
    }
  }
  for (size_t r = 0; r < kRows; ++r) out[r] = SumOfLanes(sums[r]) - excess;
}

template <bool kWords>
PILUM_AVX512 void RowDots(const uint8_t* rows, size_t stride, uint32_t from,
                          const uint32_t* positions, size_t count, int32_t* out) {
  const uint8_t* own = rows + from * stride;
  const int32_t excess = kWords ? 0 : ByteExcess(own, stride);
  size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    DotsWithRow<kWords, 4>(own, excess, rows, stride, positions + i, out + i);
  }
  for (; i < count; ++i) DotsWithRow<kWords, 1>(own, excess, rows, stride, positions + i, out + i);
}

}  // namespace

void AddRowKernels(Kernels& table) {
  table.l2 = L2;
  table.packed_dots = PackedDots;
  table.byte_dots = RowDots<false>;
  table.word_dots = RowDots<true>;
}

}  // namespace pilum::avx512

#endif
