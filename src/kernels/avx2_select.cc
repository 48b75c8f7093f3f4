// AVX2 kernels that pick the least of many values.
#ifdef __x86_64__

#include <array>
#include <cmath>

#include "kernels/avx2.h"

namespace pilum::avx2 {
namespace {

// For each byte, the places of its set bits.
constexpr std::array<uint64_t, 256> kSetBits = [] {
  std::array<uint64_t, 256> table = {};
  for (size_t byte = 0; byte < table.size(); ++byte) {
    for (uint64_t bit = 8; bit-- > 0;) {
      if (((byte >> bit) & 1) != 0) table[byte] = table[byte] << 8 | bit;
    }
  }
  return table;
}();

PILUM_AVX2_INLINE __m256 AreBelow(const float* values, float limit) {
  return _mm256_cmp_ps(_mm256_loadu_ps(values), _mm256_set1_ps(limit), _CMP_LT_OQ);
}

PILUM_AVX2 ValueRange FoldMinima(const float* values, size_t n, size_t lanes, float* minima) {
  const __m256 infinity = _mm256_set1_ps(INFINITY);
  __m256 least = infinity;
  __m256 least_negated = infinity;
  for (size_t lane = 0; lane < lanes; lane += 8) {
    // The minimum of a NaN and a number is the second operand.
    __m256 minimum = infinity;
    for (size_t i = lane; i < n; i += lanes) {
      minimum = _mm256_min_ps(_mm256_loadu_ps(values + i), minimum);
    }
    _mm256_storeu_ps(minima + lane, minimum);
    least = _mm256_min_ps(least, minimum);
    const __m256 finite = _mm256_cmp_ps(minimum, infinity, _CMP_LT_OQ);
    least_negated = _mm256_min_ps(least_negated, _mm256_blendv_ps(infinity, -minimum, finite));
  }
  return {_mm256_cvtss_f32(MinOfLanes(least)), -_mm256_cvtss_f32(MinOfLanes(least_negated))};
}

PILUM_AVX2 size_t CountBelow(const float* values, size_t n, float limit) {
  size_t count = 0;
  for (size_t i = 0; i < n; i += 8) {
    count += __builtin_popcount(_mm256_movemask_ps(AreBelow(values + i, limit)));
  }
  return count;
}

PILUM_AVX2 size_t PositionsBelow(const float* values, size_t n, float limit, uint32_t* out) {
  size_t count = 0;
  __v8si first = {};
  for (size_t i = 0; i < n; i += 8, first += 8) {
    const int below = _mm256_movemask_ps(AreBelow(values + i, limit));
    const __m256i places =
        _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(&kSetBits[below])));
    Store(out + count, _mm256_add_epi32(places, reinterpret_cast<__m256i>(first)));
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

}  // namespace pilum::avx2

#endif
