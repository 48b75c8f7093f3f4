// AVX2 kernels for building graphs.
#ifdef __x86_64__

#include "kernels/avx2.h"

namespace pilum::avx2 {
namespace {

template <bool kWords>
PILUM_AVX2_INLINE __m256i ProductsInLanes(__m256i a, __m256i b) {
  if constexpr (kWords) return _mm256_madd_epi16(a, b);
  // The instruction wants one side unsigned, so a's signs move over to b.
  const __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(a), _mm256_sign_epi8(b, a));
  return _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}

// Two rows at a time share the loads of `from` and the final sums.
template <bool kWords>
PILUM_AVX2 void RowDots(const uint8_t* rows, size_t stride, uint32_t from,
                        const uint32_t* positions, size_t count, int32_t* out) {
  const uint8_t* own = rows + from * stride;
  for (size_t i = 0; i < count; i += 2) {
    const size_t other = i + 1 < count ? i + 1 : i;
    const uint8_t* first = rows + positions[i] * stride;
    const uint8_t* second = rows + positions[other] * stride;
    __v8si first_sums = {};
    __v8si second_sums = {};
    for (size_t at = 0; at < stride; at += 32) {
      const __m256i values = Load(own + at);
      first_sums += reinterpret_cast<__v8si>(ProductsInLanes<kWords>(values, Load(first + at)));
      second_sums += reinterpret_cast<__v8si>(ProductsInLanes<kWords>(values, Load(second + at)));
    }
    const __m256i both = _mm256_hadd_epi32(reinterpret_cast<__m256i>(first_sums),
                                           reinterpret_cast<__m256i>(second_sums));
    __m128i sums = _mm_add_epi32(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1));
    sums = _mm_add_epi32(sums, _mm_shuffle_epi32(sums, 0xb1));
    out[other] = _mm_extract_epi32(sums, 2);
    out[i] = _mm_cvtsi128_si32(sums);
  }
}

}  // namespace

void AddGraphKernels(Kernels& table) {
  table.byte_dots = RowDots<false>;
  table.word_dots = RowDots<true>;
}

}  // namespace pilum::avx2

#endif
