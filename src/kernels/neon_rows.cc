// NEON kernels for products with rows at given positions.
#ifdef __aarch64__

#include "kernels/neon.h"

namespace pilum::neon {
namespace {

// The halves go to separate sums, so that neither waits for the other.
inline void AddWordProducts(int16x8_t a, int16x8_t b, int32x4_t* two_sums) {
  two_sums[0] = vmlal_s16(two_sums[0], vget_low_s16(a), vget_low_s16(b));
  two_sums[1] = vmlal_high_s16(two_sums[1], a, b);
}

inline int32_t SumOfLanes(const int32x4_t* four_sums) {
  return vaddvq_s32((four_sums[0] + four_sums[1]) + (four_sums[2] + four_sums[3]));
}

template <int kWidth>
void DotsOfWidth(const PackedRows& rows, const uint32_t* positions, size_t count, int32_t* out) {
  for (size_t i = 0; i < count; ++i) {
    const uint8_t* code = rows.codes + positions[i] * rows.stride;
    const int16_t* query = rows.query;
    int32x4_t sums[4] = {};
    for (size_t g = 0; g < rows.groups; ++g, code += 32) {
      const uint16x8_t lanes[2] = {vreinterpretq_u16_u8(vld1q_u8(code)),
                                   vreinterpretq_u16_u8(vld1q_u8(code + 16))};
#pragma GCC unroll 16
      for (int shift = 0; shift < 16; shift += kWidth, query += 16) {
        for (size_t half = 0; half < 2; ++half) {
          uint16x8_t values = lanes[half] >> shift;
          if (shift + kWidth < 16) values &= uint16_t{(1 << kWidth) - 1};
          AddWordProducts(vreinterpretq_s16_u16(values), vld1q_s16(query + 8 * half),
                          sums + 2 * half);
        }
      }
    }
    out[i] = SumOfLanes(sums);
  }
}

void PackedDots(const PackedRows& rows, const uint32_t* positions, size_t count, int32_t* out) {
  static constexpr decltype(&PackedDots) kByWidth[] = {DotsOfWidth<1>, DotsOfWidth<2>,
                                                       DotsOfWidth<4>, DotsOfWidth<8>};
  kByWidth[__builtin_ctz(rows.width)](rows, positions, count, out);
}

template <bool kWords>
void RowDots(const uint8_t* rows, size_t stride, uint32_t from, const uint32_t* positions,
             size_t count, int32_t* out) {
  const uint8_t* own = rows + from * stride;
  for (size_t i = 0; i < count; ++i) {
    const uint8_t* other = rows + positions[i] * stride;
    int32x4_t sums[4] = {};
    for (size_t at = 0; at < stride; at += 32) {
      for (size_t half = 0; half < 2; ++half) {
        const int8x16_t a = vreinterpretq_s8_u8(vld1q_u8(own + at + 16 * half));
        const int8x16_t b = vreinterpretq_s8_u8(vld1q_u8(other + at + 16 * half));
        if constexpr (kWords) {
          AddWordProducts(vreinterpretq_s16_s8(a), vreinterpretq_s16_s8(b), sums + 2 * half);
        } else {  // with no value of -128, two products fit 16 bits
          sums[half] = vpadalq_s16(sums[half],
                                   vmlal_high_s8(vmull_s8(vget_low_s8(a), vget_low_s8(b)), a, b));
        }
      }
    }
    out[i] = SumOfLanes(sums);
  }
}

}  // namespace

void AddRowKernels(Kernels& table) {
  table.packed_dots = PackedDots;
  table.byte_dots = RowDots<false>;
  table.word_dots = RowDots<true>;
}

}  // namespace pilum::neon

#endif
