// NEON distances and conversions, and the NEON table.
#ifdef __aarch64__

#include "kernels/instruction_sets.h"
#include "kernels/neon.h"

namespace pilum {
namespace neon {
namespace {

template <bool kDifference>
float32x4_t AddTerms(const float* a, const float* b, float32x4_t sum) {
  float32x4_t x = vld1q_f32(a);
  float32x4_t y = vld1q_f32(b);
  if constexpr (kDifference) x = y = x - y;
  return vfmaq_f32(sum, x, y);
}

template <bool kDifference>
float SumOfTerms(const float* a, const float* b, size_t n) {
  float32x4_t sums[8] = {};
  size_t i = 0;
  for (; i + 32 <= n; i += 32) {
    for (size_t v = 0; v < 8; ++v) {
      sums[v] = AddTerms<kDifference>(a + i + 4 * v, b + i + 4 * v, sums[v]);
    }
  }
  float32x4_t lanes =
      ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
  for (; i + 4 <= n; i += 4) lanes = AddTerms<kDifference>(a + i, b + i, lanes);
  float sum = vaddvq_f32(lanes);
  for (; i < n; ++i) sum += kDifference ? (a[i] - b[i]) * (a[i] - b[i]) : a[i] * b[i];
  return sum;
}

uint32_t Hamming(const uint8_t* a, const uint8_t* b, size_t bytes) {
  uint32x4_t counts = {};
  size_t i = 0;
  for (; i + 16 <= bytes; i += 16) {
    counts = vpadalq_u16(counts, vpaddlq_u8(vcntq_u8(vld1q_u8(a + i) ^ vld1q_u8(b + i))));
  }
  uint32_t count = vaddvq_u32(counts);
  for (; i < bytes; ++i) count += __builtin_popcount(a[i] ^ b[i]);
  return count;
}

// Compilers vectorise the portable loops of the other types.
void ToFloat(ValueType type, const uint8_t* values, size_t n, float* out) {
  size_t i = 0;
  for (; type == ValueType::kFloat16 && i + 8 <= n; i += 8) {
    const float16x8_t halves = vreinterpretq_f16_u8(vld1q_u8(values + 2 * i));
    vst1q_f32(out + i, vcvt_f32_f16(vget_low_f16(halves)));
    vst1q_f32(out + i + 4, vcvt_high_f32_f16(halves));
  }
  if (i < n) PortableKernels().to_float(type, values + i * SizeOf(type), n - i, out + i);
}

}  // namespace

void AddDistanceKernels(Kernels& table) {
  table.dot = SumOfTerms<false>;
  table.l2 = SumOfTerms<true>;
  table.hamming = Hamming;
  table.to_float = ToFloat;
}

}  // namespace neon

const Kernels& NeonKernels() {
  static const Kernels table = [] {
    Kernels made = PortableKernels();
    made.name = "neon";
    neon::AddDistanceKernels(made);
    neon::AddTrainingKernels(made);
    neon::AddScanKernels(made);
    neon::AddRowKernels(made);
    neon::AddSelectKernels(made);
    return made;
  }();
  return table;
}

}  // namespace pilum

#endif
