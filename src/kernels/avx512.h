// Shared by the AVX-512 kernel files, which follow the rules in avx2.h. These kernels give the same
// bits as the AVX2 ones, so that machines of both kinds can share a build. Hence they keep the
// order of every float sum, and fuse the same products.
#pragma once

#include "kernels/kernels.h"

#ifdef PILUM_EMULATE_AVX512  // for the tests, on a processor without it
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#define PILUM_AVX512
#else
#include "kernels/x86_intrinsics.h"
// HasAvx512 in dispatch.cc must check each of these.
#define PILUM_AVX512 __attribute__((target("avx2,fma,avx512f,avx512bw,avx512vbmi,avx512vnni")))
#endif

#define PILUM_AVX512_INLINE PILUM_AVX512 __attribute__((always_inline)) static inline

namespace pilum::avx512 {

// Each file replaces some kernels of the AVX2 table.
void AddTrainingKernels(Kernels& table);
void AddScanKernels(Kernels& table);
void AddRowKernels(Kernels& table);
void AddSelectKernels(Kernels& table);

using Int32s = int32_t __attribute__((vector_size(64)));
using Words = uint16_t __attribute__((vector_size(64)));

inline constexpr Int32s kLanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

PILUM_AVX512_INLINE __m256i LoadHalf(const void* bytes) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(bytes));
}

PILUM_AVX512_INLINE __m512i Join(__m256i low, __m256i high) {
  return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}

// 32 bytes, and zeros above them.
PILUM_AVX512_INLINE __m512i LoadPadded(const void* bytes) {
  return Join(LoadHalf(bytes), _mm256_setzero_si256());
}

PILUM_AVX512_INLINE __m512 ToFloats(Int32s integers) {
  return __builtin_convertvector(integers, __m512);
}

// The lowest byte of each lane.
PILUM_AVX512_INLINE void StoreLowBytes(uint8_t* out, __m512i lanes) {
  const auto picks = reinterpret_cast<__m512i>((kLanes & 3) * 0x10101010 + 0x0c080400);
  _mm_storeu_si128(reinterpret_cast<__m128i*>(out),
                   _mm512_castsi512_si128(_mm512_permutexvar_epi8(picks, lanes)));
}

// Adds to each lane the products of its two int16 values in `a` and `b`.
PILUM_AVX512_INLINE void AddWordProducts(__m512i a, __m512i b, Int32s& sums) {
  sums = reinterpret_cast<Int32s>(_mm512_dpwssd_epi32(reinterpret_cast<__m512i>(sums), a, b));
}

// The same for its four unsigned bytes in `a` and signed ones in `b`.
PILUM_AVX512_INLINE void AddByteProducts(__m512i a, __m512i b, Int32s& sums) {
  sums = reinterpret_cast<Int32s>(_mm512_dpbusd_epi32(reinterpret_cast<__m512i>(sums), a, b));
}

PILUM_AVX512_INLINE __m256i SumOfHalves(Int32s sums) {
  const auto all = reinterpret_cast<__m512i>(sums);
  return _mm256_add_epi32(_mm512_castsi512_si256(all), _mm512_extracti64x4_epi64(all, 1));
}

}  // namespace pilum::avx512
