// Shared by the NEON kernel files. They use only what every 64-bit Arm processor has, so they need
// no target attribute and no check at run time.
#pragma once

#include <arm_neon.h>

#include "kernels/kernels.h"

namespace pilum::neon {

// Each file puts its kernels into the table.
void AddDistanceKernels(Kernels& table);
void AddTrainingKernels(Kernels& table);
void AddScanKernels(Kernels& table);
void AddRowKernels(Kernels& table);
void AddSelectKernels(Kernels& table);

// Stored floats need not be aligned.
inline float32x4_t LoadFloats(const uint8_t* bytes) {
  return vreinterpretq_f32_u8(vld1q_u8(bytes));
}

// The low bytes of 16 lanes.
inline uint8x16_t Narrow(const uint32x4_t* lanes) {
  const auto words = [&](size_t v) {
    return vreinterpretq_u8_u16(
        vuzp1q_u16(vreinterpretq_u16_u32(lanes[v]), vreinterpretq_u16_u32(lanes[v + 1])));
  };
  return vuzp1q_u8(words(0), words(2));
}

}  // namespace pilum::neon
