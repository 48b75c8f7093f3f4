// AVX2 distances and conversions, and the AVX2 table.
#ifdef __x86_64__

#include "base/matrix.h"
#include "kernels/avx2.h"
#include "kernels/instruction_sets.h"

namespace pilum {
namespace avx2 {
namespace {

template <bool kDifference>
PILUM_AVX2_INLINE __m256 AddTerms(__m256 a, __m256 b, __m256 sum) {
  if constexpr (kDifference) a = b = _mm256_sub_ps(a, b);
  return _mm256_fmadd_ps(a, b, sum);
}

template <bool kDifference>
PILUM_AVX2 float SumOfTerms(const float* a, const float* b, size_t n) {
  __m256 sums[4] = {};
  size_t i = 0;
  for (; i + 32 <= n; i += 32) {
    for (size_t v = 0; v < 4; ++v) {
      sums[v] = AddTerms<kDifference>(_mm256_loadu_ps(a + i + 8 * v),
                                      _mm256_loadu_ps(b + i + 8 * v), sums[v]);
    }
  }
  __m256 sum = _mm256_add_ps(_mm256_add_ps(sums[0], sums[1]), _mm256_add_ps(sums[2], sums[3]));
  for (; i + 8 <= n; i += 8) {
    sum = AddTerms<kDifference>(_mm256_loadu_ps(a + i), _mm256_loadu_ps(b + i), sum);
  }
  if (i < n) {
    const __m256i tail = _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(n - i)),
                                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    sum = AddTerms<kDifference>(_mm256_maskload_ps(a + i, tail), _mm256_maskload_ps(b + i, tail),
                                sum);
  }
  return SumOfLanes(sum);
}

PILUM_AVX2 uint32_t Hamming(const uint8_t* a, const uint8_t* b, size_t bytes) {
  uint32_t count = 0;
  size_t i = 0;
  for (; i + 8 <= bytes; i += 8) {
    count += __builtin_popcountll(LoadUnaligned<uint64_t>(a + i) ^ LoadUnaligned<uint64_t>(b + i));
  }
  for (; i < bytes; ++i) count += __builtin_popcount(a[i] ^ b[i]);
  return count;
}

template <ValueType kType>
PILUM_AVX2_INLINE __m256 LoadAsFloats(const uint8_t* values) {
  if constexpr (kType == ValueType::kFloat16) {
    return _mm256_cvtph_ps(LoadHalf(values));
  } else if constexpr (kType == ValueType::kFloat32) {
    return _mm256_castsi256_ps(Load(values));
  } else if constexpr (kType == ValueType::kFloat64) {
    return _mm256_set_m128(_mm256_cvtpd_ps(_mm256_castsi256_pd(Load(values + 32))),
                           _mm256_cvtpd_ps(_mm256_castsi256_pd(Load(values))));
  } else {
    const __m128i bytes = _mm_cvtsi64_si128(LoadUnaligned<int64_t>(values));
    return _mm256_cvtepi32_ps(kType == ValueType::kInt8 ? _mm256_cvtepi8_epi32(bytes)
                                                        : _mm256_cvtepu8_epi32(bytes));
  }
}

template <ValueType kType>
PILUM_AVX2 void Widen(const uint8_t* values, size_t n, float* out) {
  size_t i = 0;
  for (; i + 8 <= n; i += 8) {
    _mm256_storeu_ps(out + i, LoadAsFloats<kType>(values + i * SizeOf(kType)));
  }
  if (i < n) PortableKernels().to_float(kType, values + i * SizeOf(kType), n - i, out + i);
}

void ToFloat(ValueType type, const uint8_t* values, size_t n, float* out) {
  switch (type) {
    case ValueType::kFloat16:
      return Widen<ValueType::kFloat16>(values, n, out);
    case ValueType::kFloat32:
      return Widen<ValueType::kFloat32>(values, n, out);
    case ValueType::kFloat64:
      return Widen<ValueType::kFloat64>(values, n, out);
    case ValueType::kInt8:
      return Widen<ValueType::kInt8>(values, n, out);
    case ValueType::kUInt8:
      return Widen<ValueType::kUInt8>(values, n, out);
  }
}

}  // namespace

void AddDistanceKernels(Kernels& table) {
  table.dot = SumOfTerms<false>;
  table.l2 = SumOfTerms<true>;
  table.hamming = Hamming;
  table.to_float = ToFloat;
}

}  // namespace avx2

const Kernels& Avx2Kernels() {
  static const Kernels table = [] {
    Kernels made = {.name = "avx2"};
    avx2::AddDistanceKernels(made);
    avx2::AddTrainingKernels(made);
    avx2::AddScanKernels(made);
    avx2::AddSelectKernels(made);
    avx2::AddGraphKernels(made);
    return made;
  }();
  return table;
}

}  // namespace pilum

#endif
