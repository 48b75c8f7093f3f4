// NEON kernels that find nearest centroids and encode rows.
#ifdef __aarch64__

#include <cmath>

#include "base/matrix.h"
#include "kernels/instruction_sets.h"
#include "kernels/neon.h"

namespace pilum::neon {
namespace {

float32x4_t Difference(const float* a, const float* b) { return vld1q_f32(a) - vld1q_f32(b); }

void QuantizeRow(const float* x, const float* origin, size_t n, float factor, int16_t* out) {
  size_t i = 0;
  for (; i + 8 <= n; i += 8) {
    const int32x4_t low = vcvtnq_s32_f32(Difference(x + i, origin + i) * factor);
    const int32x4_t high = vcvtnq_s32_f32(Difference(x + i + 4, origin + i + 4) * factor);
    vst1q_s16(out + i, vqmovn_high_s32(vqmovn_s32(low), high));
  }
  if (i < n) PortableKernels().quantize_row(x + i, origin + i, n - i, factor, out + i);
}

// kRows rows against kPanels panels from `panel` on, with every sum in a register.
template <size_t kRows, size_t kPanels>
void ScoreTile(const QuantizedRow* rows, const PanelView& panels, size_t panel, float* out) {
  const size_t panel_size = panels.pairs * 2 * kPanelPoints;
  const int16_t* values = panels.values + panel * panel_size;
  int32x4_t sums[kRows][2 * kPanels] = {};
  for (size_t j = 0; j < panels.pairs; ++j, values += 2 * kPanelPoints) {
    int16x4_t pairs[kRows];
    for (size_t r = 0; r < kRows; ++r) {
      pairs[r] = vreinterpret_s16_s32(vdup_n_s32(
          LoadUnaligned<int32_t>(reinterpret_cast<const uint8_t*>(rows[r].values + 2 * j))));
    }
#pragma GCC unroll 4
    for (size_t p = 0; p < kPanels; ++p) {
      const int16x8x2_t points = vld2q_s16(values + p * panel_size);  // one dimension in each
#pragma GCC unroll 4
      for (size_t r = 0; r < kRows; ++r) {
        int32x4_t& low = sums[r][2 * p];
        int32x4_t& high = sums[r][2 * p + 1];
        low = vmlal_lane_s16(low, vget_low_s16(points.val[0]), pairs[r], 0);
        high = vmlal_high_lane_s16(high, points.val[0], pairs[r], 0);
        low = vmlal_lane_s16(low, vget_low_s16(points.val[1]), pairs[r], 1);
        high = vmlal_high_lane_s16(high, points.val[1], pairs[r], 1);
      }
    }
  }
#pragma GCC unroll 4
  for (size_t r = 0; r < kRows; ++r) {
#pragma GCC unroll 8
    for (size_t v = 0; v < 2 * kPanels; ++v) {
      const size_t first = panel * kPanelPoints + 4 * v;
      vst1q_f32(
          out + r * panels.num_panels * kPanelPoints + first,
          vfmaq_f32(vld1q_f32(panels.biases + first), vcvtq_f32_s32(sums[r][v]) * rows[r].scale,
                    vld1q_f32(panels.scales + first)));
    }
  }
}

template <size_t kRows, size_t kPanels>
void ScoreRows(const QuantizedRow* rows, const PanelView& panels, size_t panel, float* out) {
  for (; panel + kPanels <= panels.num_panels; panel += kPanels) {
    ScoreTile<kRows, kPanels>(rows, panels, panel, out);
  }
  if constexpr (kPanels > 1) ScoreRows<kRows, kPanels / 2>(rows, panels, panel, out);
}

void PanelScores(const QuantizedRow* rows, size_t count, const PanelView& panels, float* out) {
  const size_t stride = panels.num_panels * kPanelPoints;
  size_t r = 0;
  for (; r + 4 <= count; r += 4) ScoreRows<4, 2>(rows + r, panels, 0, out + r * stride);
  for (; r < count; ++r) ScoreRows<1, 4>(rows + r, panels, 0, out + r * stride);
}

size_t Argmin(const float* values, size_t n) {
  float32x4_t lanes = vdupq_n_f32(INFINITY);
  for (size_t i = 0; i < n; i += 8) {
    lanes = vminnmq_f32(lanes, vminnmq_f32(vld1q_f32(values + i), vld1q_f32(values + i + 4)));
  }
  const float32x4_t least = vdupq_n_f32(vminnmvq_f32(lanes));
  for (size_t i = 0; i < n; i += 8) {
    const uint16x8_t equal = vmovn_high_u32(vmovn_u32(vceqq_f32(vld1q_f32(values + i), least)),
                                            vceqq_f32(vld1q_f32(values + i + 4), least));
    const uint64_t bytes = vget_lane_u64(vreinterpret_u64_u8(vmovn_u16(equal)), 0);
    if (bytes != 0) return i + __builtin_ctzll(bytes) / 8;
  }
  return 0;
}

void AddFixedPoint(const float* x, const float* anchor, size_t n, float factor, int64_t* sum) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) {
    const float32x4_t terms = Difference(x + i, anchor + i) * factor;
    const int32x4_t rounded =
        vcvtnq_s32_f32(vminq_f32(vmaxq_f32(terms, vdupq_n_f32(-0x1p30F)), vdupq_n_f32(0x1p30F)));
    vst1q_s64(sum + i, vaddw_s32(vld1q_s64(sum + i), vget_low_s32(rounded)));
    vst1q_s64(sum + i + 2, vaddw_high_s32(vld1q_s64(sum + i + 2), rounded));
  }
  if (i < n) PortableKernels().add_fixed_point(x + i, anchor + i, n - i, factor, sum + i);
}

void StoreTransposed(const float32x4_t* rows, float* out) {
  const float32x4x2_t even = vzipq_f32(rows[0], rows[2]);
  const float32x4x2_t odd = vzipq_f32(rows[1], rows[3]);
  for (size_t half = 0; half < 2; ++half, out += 2 * kBlockRows) {
    vst1q_f32(out, vzip1q_f32(even.val[half], odd.val[half]));
    vst1q_f32(out + kBlockRows, vzip2q_f32(even.val[half], odd.val[half]));
  }
}

void ResidualTile(const float* const* rows, const float* const* anchors, size_t n, float* tile) {
  const size_t whole = n - n % 4;
  for (size_t first = 0; first < kBlockRows; first += 4) {
    for (size_t j = 0; j < whole; j += 4) {
      float32x4_t residuals[4];
      for (size_t r = 0; r < 4; ++r) {
        residuals[r] = Difference(rows[first + r] + j, anchors[first + r] + j);
      }
      StoreTransposed(residuals, tile + j * kBlockRows + first);
    }
  }
  for (size_t j = whole; j < n; ++j) {
    for (size_t r = 0; r < kBlockRows; ++r) tile[j * kBlockRows + r] = rows[r][j] - anchors[r][j];
  }
}

// For 16 columns, so that their state fits the registers. kWidth is the width if it is known when
// compiling, else 0.
template <size_t kWidth>
uint8x16_t NearestOfWidth(const float* columns, size_t width, const float* codebook,
                          const float* half_norms, size_t size) {
  if constexpr (kWidth != 0) width = kWidth;
  float32x4_t best[4];
  uint32x4_t best_code[4] = {};
  for (float32x4_t& lanes : best) lanes = vdupq_n_f32(INFINITY);
  uint32x4_t code = {};
  for (size_t c = 0; c < size; ++c, code += 1) {
    float32x4_t scores[4];
    for (float32x4_t& lanes : scores) lanes = vdupq_n_f32(half_norms[c]);
    for (size_t j = 0; j < width; ++j) {
      for (size_t v = 0; v < 4; ++v) {
        scores[v] = vfmsq_n_f32(scores[v], vld1q_f32(columns + j * kBlockRows + 4 * v),
                                codebook[c * width + j]);
      }
    }
    for (size_t v = 0; v < 4; ++v) {
      best_code[v] = vbslq_u32(vcltq_f32(scores[v], best[v]), code, best_code[v]);
      best[v] = vminnmq_f32(scores[v], best[v]);
    }
  }
  return Narrow(best_code);
}

void NearestCodewords(const float* tile, size_t width, const float* codebook,
                      const float* half_norms, size_t size, uint8_t* codes) {
  const auto nearest = width == 2   ? NearestOfWidth<2>
                       : width == 4 ? NearestOfWidth<4>
                                    : NearestOfWidth<0>;
  for (size_t first = 0; first < kBlockRows; first += 16) {
    vst1q_u8(codes + first, nearest(tile + first, width, codebook, half_norms, size));
  }
}

// The two butterfly stages that stay inside one register.
float32x4_t HadamardOfLanes(float32x4_t x) {
  x = vfmaq_f32(vrev64q_f32(x), x, float32x4_t{1, -1, 1, -1});
  return vfmaq_f32(vextq_f32(x, x, 2), x, float32x4_t{1, 1, -1, -1});
}

// Two stages, over four registers that belong `step` apart.
void StoreButterflies(const float32x4_t* v, size_t step, float* out) {
  vst1q_f32(out, (v[0] + v[1]) + (v[2] + v[3]));
  vst1q_f32(out + step, (v[0] - v[1]) + (v[2] - v[3]));
  vst1q_f32(out + 2 * step, (v[0] + v[1]) - (v[2] + v[3]));
  vst1q_f32(out + 3 * step, (v[0] - v[1]) - (v[2] - v[3]));
}

void Hadamard(float* x, const float* factors, size_t n) {
  float32x4_t v[4];
  for (size_t first = 0; first < n; first += 16) {
    for (size_t i = 0; i < 4; ++i) {
      v[i] = HadamardOfLanes(vld1q_f32(x + first + 4 * i) * vld1q_f32(factors + first + 4 * i));
    }
    StoreButterflies(v, 4, x + first);
  }
  size_t step = 16;
  for (; 4 * step <= n; step *= 4) {
    for (size_t first = 0; first < n; first += 4 * step) {
      for (float* at = x + first; at < x + first + step; at += 4) {
        for (size_t i = 0; i < 4; ++i) v[i] = vld1q_f32(at + i * step);
        StoreButterflies(v, step, at);
      }
    }
  }
  if (step == n) return;
  for (float* at = x; at < x + step; at += 4) {
    const float32x4_t difference = Difference(at, at + step);
    vst1q_f32(at, vld1q_f32(at) + vld1q_f32(at + step));
    vst1q_f32(at + step, difference);
  }
}

}  // namespace

void AddTrainingKernels(Kernels& table) {
  table.quantize_row = QuantizeRow;
  table.panel_scores = PanelScores;
  table.argmin = Argmin;
  table.add_fixed_point = AddFixedPoint;
  table.residual_tile = ResidualTile;
  table.nearest_codewords = NearestCodewords;
  table.hadamard = Hadamard;
}

}  // namespace pilum::neon

#endif
