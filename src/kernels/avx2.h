// Shared by the AVX2 kernel files. Each function carries its own target attribute and has internal
// linkage: with a per-file -mavx2 the linker could pick an AVX2 copy of any shared inline function.
#pragma once

#include "kernels/kernels.h"
#include "kernels/x86_intrinsics.h"

#define PILUM_AVX2 __attribute__((target("avx2,fma,f16c,popcnt")))
#define PILUM_AVX2_INLINE PILUM_AVX2 __attribute__((always_inline)) static inline

namespace pilum::avx2 {

// Each file puts its kernels into the table.
void AddDistanceKernels(Kernels& table);
void AddTrainingKernels(Kernels& table);
void AddScanKernels(Kernels& table);
void AddSelectKernels(Kernels& table);
void AddGraphKernels(Kernels& table);

PILUM_AVX2_INLINE __m256i Load(const void* bytes) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(bytes));
}

PILUM_AVX2_INLINE __m128i LoadHalf(const void* bytes) {
  return _mm_loadu_si128(static_cast<const __m128i*>(bytes));
}

PILUM_AVX2_INLINE void Store(void* bytes, __m256i values) {
  _mm256_storeu_si256(static_cast<__m256i*>(bytes), values);
}

PILUM_AVX2_INLINE float SumOfLanes(__m256 values) {
  __m128 sum = _mm_add_ps(_mm256_castps256_ps128(values), _mm256_extractf128_ps(values, 1));
  sum = _mm_add_ps(sum, _mm_movehl_ps(sum, sum));
  return _mm_cvtss_f32(_mm_add_ss(sum, _mm_movehdup_ps(sum)));
}

// The minimum, in every lane.
PILUM_AVX2_INLINE __m256 MinOfLanes(__m256 values) {
  values = _mm256_min_ps(values, _mm256_permute2f128_ps(values, values, 1));
  values = _mm256_min_ps(values, _mm256_permute_ps(values, 0x4e));
  return _mm256_min_ps(values, _mm256_permute_ps(values, 0xb1));
}

}  // namespace pilum::avx2
