// AVX-512 kernels that pick the least of many values.
#ifdef __x86_64__

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/avx512.h"

namespace pilum::avx512 {
namespace {

// 16 values, or if only 8 are left, those and infinities.
PILUM_AVX512_INLINE __m512 LoadUpTo(const float* values, size_t left) {
  if (left >= 16) return _mm512_loadu_ps(values);
  const __m256i infinities = _mm256_set1_epi32(std::bit_cast<int32_t>(INFINITY));
  return _mm512_castsi512_ps(Join(LoadHalf(values), infinities));
}

PILUM_AVX512_INLINE __mmask16 AreBelow(__m512 values, float limit) {
  return _mm512_cmp_ps_mask(values, _mm512_set1_ps(limit), _CMP_LT_OQ);
}

PILUM_AVX512_INLINE void StoreUpTo(void* out, __m512i values, size_t left) {
  if (left >= 16) return _mm512_storeu_si512(out, values);
  _mm256_storeu_si256(static_cast<__m256i*>(out), _mm512_castsi512_si256(values));
}

PILUM_AVX512 ValueRange FoldMinima(const float* values, size_t n, size_t lanes, float* minima) {
  __m512 least = _mm512_set1_ps(INFINITY);
  __m512 most = _mm512_set1_ps(-INFINITY);
  for (size_t lane = 0; lane < lanes; lane += 16) {
    // The minimum of a NaN and a number is the second operand.
    __m512 minimum = _mm512_set1_ps(INFINITY);
    for (size_t i = lane; i < n; i += lanes) {
      minimum = _mm512_min_ps(LoadUpTo(values + i, std::min(lanes - lane, n - i)), minimum);
    }
    StoreUpTo(minima + lane, _mm512_castps_si512(minimum), lanes - lane);
    least = _mm512_min_ps(least, minimum);
    most = _mm512_mask_max_ps(most, AreBelow(minimum, INFINITY), most, minimum);
  }
  ValueRange range = {INFINITY, -INFINITY};
  for (size_t lane = 0; lane < 16; ++lane) {
    range = {std::min<float>(range.least, least[lane]), std::max<float>(range.most, most[lane])};
  }
  return range;
}

PILUM_AVX512 size_t CountBelow(const float* values, size_t n, float limit) {
  size_t count = 0;
  for (size_t i = 0; i < n; i += 16) {
    count += __builtin_popcount(AreBelow(LoadUpTo(values + i, n - i), limit));
  }
  return count;
}

PILUM_AVX512 size_t PositionsBelow(const float* values, size_t n, float limit, uint32_t* out) {
  size_t count = 0;
  Int32s positions = kLanes;
  for (size_t i = 0; i < n; i += 16, positions += 16) {
    const __mmask16 below = AreBelow(LoadUpTo(values + i, n - i), limit);
    // Compressing straight into memory is slow on Zen 4.
    StoreUpTo(out + count, _mm512_maskz_compress_epi32(below, reinterpret_cast<__m512i>(positions)),
              n - i);
    count += __builtin_popcount(below);
  }
  return count;
}

}  // namespace

void AddSelectKernels(Kernels& table) {
  table.fold_minima = FoldMinima;
  table.count_below = CountBelow;
  table.positions_below = PositionsBelow;
}

}  // namespace pilum::avx512

#endif
