// AVX-512 kernels for products with rows at given positions. Four rows at a time share the loads of
// the other side, and hide each other's latency.
#ifdef __x86_64__

#include "kernels/avx512.h"

namespace pilum::avx512 {
namespace {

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
  table.packed_dots = PackedDots;
  table.byte_dots = RowDots<false>;
  table.word_dots = RowDots<true>;
}

}  // namespace pilum::avx512

#endif
