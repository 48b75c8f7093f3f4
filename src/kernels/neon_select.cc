// NEON kernels that pick the least of many values.
#ifdef __aarch64__

#include <cmath>

#include "kernels/neon.h"

namespace pilum::neon {
namespace {

uint32x4_t AreBelow(const float* values, float limit) {
  return vcltq_f32(vld1q_f32(values), vdupq_n_f32(limit));
}

ValueRange FoldMinima(const float* values, size_t n, size_t lanes, float* minima) {
  const float32x4_t infinity = vdupq_n_f32(INFINITY);
  float32x4_t least = infinity;
  float32x4_t most = vnegq_f32(infinity);
  for (size_t lane = 0; lane < lanes; lane += 4) {
    float32x4_t minimum = infinity;
    for (size_t i = lane; i < n; i += lanes) minimum = vminnmq_f32(vld1q_f32(values + i), minimum);
    vst1q_f32(minima + lane, minimum);
    least = vminq_f32(least, minimum);
    most = vbslq_f32(vcltq_f32(minimum, infinity), vmaxq_f32(most, minimum), most);
  }
  return {vminvq_f32(least), vmaxvq_f32(most)};
}

size_t CountBelow(const float* values, size_t n, float limit) {
  uint32x4_t counts = vdupq_n_u32(0);
  for (size_t i = 0; i < n; i += 4) counts = vsubq_u32(counts, AreBelow(values + i, limit));
  return vaddvq_u32(counts);
}

size_t PositionsBelow(const float* values, size_t n, float limit, uint32_t* out) {
  size_t count = 0;
  for (uint32_t i = 0; i < n; i += 8) {
    // A byte for each value, of which one bit is kept.
    const uint8x8_t bytes = vmovn_u16(vcombine_u16(vmovn_u32(AreBelow(values + i, limit)),
                                                   vmovn_u32(AreBelow(values + i + 4, limit))));
    uint64_t below = vget_lane_u64(vreinterpret_u64_u8(bytes), 0) & 0x0101010101010101;
    for (; below != 0; below &= below - 1) out[count++] = i + __builtin_ctzll(below) / 8;
  }
  return count;
}

}  // namespace

void AddSelectKernels(Kernels& table) {
  table.fold_minima = FoldMinima;
  table.count_below = CountBelow;
  table.positions_below = PositionsBelow;
}

}  // namespace pilum::neon

#endif
