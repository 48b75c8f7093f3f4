// AVX2 kernels that find nearest centroids and encode rows.
#ifdef __x86_64__

#include <cmath>

#include "base/matrix.h"
#include "kernels/avx2.h"
#include "kernels/instruction_sets.h"

namespace pilum::avx2 {
namespace {

PILUM_AVX2_INLINE __m256 Difference(const float* a, const float* b) {
  return _mm256_sub_ps(_mm256_loadu_ps(a), _mm256_loadu_ps(b));
}

PILUM_AVX2 void QuantizeRow(const float* x, const float* origin, size_t n, float factor,
                            int16_t* out) {
  const __m256 scale = _mm256_set1_ps(factor);
  size_t i = 0;
  for (; i + 16 <= n; i += 16) {
    const __m256i low = _mm256_cvtps_epi32(_mm256_mul_ps(Difference(x + i, origin + i), scale));
    const __m256i high =
        _mm256_cvtps_epi32(_mm256_mul_ps(Difference(x + i + 8, origin + i + 8), scale));
    Store(out + i, _mm256_permute4x64_epi64(_mm256_packs_epi32(low, high), 0xd8));
  }
  if (i < n) PortableKernels().quantize_row(x + i, origin + i, n - i, factor, out + i);
}

// kRows rows against kPanels panels from `panel` on, with every sum in a register.
template <size_t kRows, size_t kPanels>
PILUM_AVX2 void ScoreTile(const QuantizedRow* rows, const PanelView& panels, size_t panel,
                          float* out) {
  const size_t panel_size = panels.pairs * 2 * kPanelPoints;
  const int16_t* values = panels.values + panel * panel_size;
  __v8si sums[kRows][kPanels] = {};
  for (size_t j = 0; j < panels.pairs; ++j, values += 2 * kPanelPoints) {
    __m256i points[kPanels];
    for (size_t p = 0; p < kPanels; ++p) points[p] = Load(values + p * panel_size);
    for (size_t r = 0; r < kRows; ++r) {
      const __m256i pair = _mm256_set1_epi32(
          LoadUnaligned<int32_t>(reinterpret_cast<const uint8_t*>(rows[r].values + 2 * j)));
      for (size_t p = 0; p < kPanels; ++p) {
        sums[r][p] += reinterpret_cast<__v8si>(_mm256_madd_epi16(pair, points[p]));
      }
    }
  }
#pragma GCC unroll 4
  for (size_t r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
    for (size_t p = 0; p < kPanels; ++p) {
      const size_t first = (panel + p) * kPanelPoints;
      const __m256 product = _mm256_mul_ps(
          _mm256_cvtepi32_ps(reinterpret_cast<__m256i>(sums[r][p])), _mm256_set1_ps(rows[r].scale));
      _mm256_storeu_ps(out + r * panels.num_panels * kPanelPoints + first,
                       _mm256_fmadd_ps(product, _mm256_loadu_ps(panels.scales + first),
                                       _mm256_loadu_ps(panels.biases + first)));
    }
  }
}

template <size_t kRows, size_t kPanels>
PILUM_AVX2 void ScoreRows(const QuantizedRow* rows, const PanelView& panels, size_t panel,
                          float* out) {
  for (; panel + kPanels <= panels.num_panels; panel += kPanels) {
    ScoreTile<kRows, kPanels>(rows, panels, panel, out);
  }
  if constexpr (kPanels > 1) ScoreRows<kRows, kPanels - 1>(rows, panels, panel, out);
}

PILUM_AVX2 void PanelScores(const QuantizedRow* rows, size_t count, const PanelView& panels,
                            float* out) {
  const size_t stride = panels.num_panels * kPanelPoints;
  size_t r = 0;
  for (; r + 4 <= count; r += 4) ScoreRows<4, 2>(rows + r, panels, 0, out + r * stride);
  for (; r < count; ++r) ScoreRows<1, 4>(rows + r, panels, 0, out + r * stride);
}

PILUM_AVX2 size_t Argmin(const float* values, size_t n) {
  __m256 least = _mm256_loadu_ps(values);
  for (size_t i = 8; i < n; i += 8) least = _mm256_min_ps(least, _mm256_loadu_ps(values + i));
  least = MinOfLanes(least);
  // Testing 64 values between branches spares a misprediction on most calls.
  for (size_t first = 0; first < n; first += 64) {
    uint64_t equal = 0;
    for (size_t i = first; i < n && i < first + 64; i += 8) {
      const __m256 hits = _mm256_cmp_ps(_mm256_loadu_ps(values + i), least, _CMP_EQ_OQ);
      equal |= static_cast<uint64_t>(_mm256_movemask_ps(hits)) << (i - first);
    }
    if (equal != 0) return first + __builtin_ctzll(equal);
  }
  return 0;
}

PILUM_AVX2 void AddFixedPoint(const float* x, const float* anchor, size_t n, float factor,
                              int64_t* sum) {
  size_t i = 0;
  for (; i + 8 <= n; i += 8) {
    __m256 terms = _mm256_mul_ps(Difference(x + i, anchor + i), _mm256_set1_ps(factor));
    terms = _mm256_min_ps(_mm256_max_ps(terms, _mm256_set1_ps(-0x1p30F)), _mm256_set1_ps(0x1p30F));
    const __m256i rounded = _mm256_cvtps_epi32(terms);
    const __m256i low = _mm256_cvtepi32_epi64(_mm256_castsi256_si128(rounded));
    const __m256i high = _mm256_cvtepi32_epi64(_mm256_extracti128_si256(rounded, 1));
    Store(sum + i, _mm256_add_epi64(Load(sum + i), low));
    Store(sum + i + 4, _mm256_add_epi64(Load(sum + i + 4), high));
  }
  if (i < n) PortableKernels().add_fixed_point(x + i, anchor + i, n - i, factor, sum + i);
}

PILUM_AVX2_INLINE void StoreTransposed(const __m256* rows, float* out) {
  __m256 quads[8];
  for (size_t r = 0; r < 8; r += 4) {
    const __m256 low01 = _mm256_unpacklo_ps(rows[r], rows[r + 1]);
    const __m256 high01 = _mm256_unpackhi_ps(rows[r], rows[r + 1]);
    const __m256 low23 = _mm256_unpacklo_ps(rows[r + 2], rows[r + 3]);
    const __m256 high23 = _mm256_unpackhi_ps(rows[r + 2], rows[r + 3]);
    quads[r] = _mm256_shuffle_ps(low01, low23, 0x44);
    quads[r + 1] = _mm256_shuffle_ps(low01, low23, 0xee);
    quads[r + 2] = _mm256_shuffle_ps(high01, high23, 0x44);
    quads[r + 3] = _mm256_shuffle_ps(high01, high23, 0xee);
  }
  for (size_t j = 0; j < 4; ++j) {
    _mm256_storeu_ps(out + j * kBlockRows, _mm256_permute2f128_ps(quads[j], quads[j + 4], 0x20));
    _mm256_storeu_ps(out + (j + 4) * kBlockRows,
                     _mm256_permute2f128_ps(quads[j], quads[j + 4], 0x31));
  }
}

PILUM_AVX2 void ResidualTile(const float* const* rows, const float* const* anchors, size_t n,
                             float* tile) {
  for (size_t first = 0; first < kBlockRows; first += 8) {
    size_t j = 0;
    for (; j + 8 <= n; j += 8) {
      __m256 residuals[8];
      for (size_t r = 0; r < 8; ++r) {
        residuals[r] = Difference(rows[first + r] + j, anchors[first + r] + j);
      }
      StoreTransposed(residuals, tile + j * kBlockRows + first);
    }
    for (; j < n; ++j) {
      for (size_t r = first; r < first + 8; ++r) {
        tile[j * kBlockRows + r] = rows[r][j] - anchors[r][j];
      }
    }
  }
}

// kWidth is the width if it is known when compiling, else 0.
template <size_t kWidth>
PILUM_AVX2 void NearestOfWidth(const float* tile, size_t width, const float* codebook,
                               const float* half_norms, size_t size, uint8_t* codes) {
  if constexpr (kWidth != 0) width = kWidth;
  __m256 best[4];
  __m256 best_code[4] = {};
  for (__m256& lanes : best) lanes = _mm256_set1_ps(INFINITY);
  __m256 code = _mm256_setzero_ps();
  for (size_t c = 0; c < size; ++c, code = _mm256_add_ps(code, _mm256_set1_ps(1))) {
    __m256 scores[4];
    for (__m256& lanes : scores) lanes = _mm256_set1_ps(half_norms[c]);
    for (size_t j = 0; j < width; ++j) {
      const __m256 value = _mm256_set1_ps(codebook[c * width + j]);
      for (size_t v = 0; v < 4; ++v) {
        scores[v] =
            _mm256_fnmadd_ps(_mm256_loadu_ps(tile + j * kBlockRows + 8 * v), value, scores[v]);
      }
    }
    for (size_t v = 0; v < 4; ++v) {
      best_code[v] =
          _mm256_blendv_ps(best_code[v], code, _mm256_cmp_ps(scores[v], best[v], _CMP_LT_OQ));
      best[v] = _mm256_min_ps(scores[v], best[v]);
    }
  }
  const __m256i bytes = _mm256_packus_epi16(
      _mm256_packs_epi32(_mm256_cvtps_epi32(best_code[0]), _mm256_cvtps_epi32(best_code[1])),
      _mm256_packs_epi32(_mm256_cvtps_epi32(best_code[2]), _mm256_cvtps_epi32(best_code[3])));
  Store(codes, _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}

void NearestCodewords(const float* tile, size_t width, const float* codebook,
                      const float* half_norms, size_t size, uint8_t* codes) {
  const auto nearest = width == 2   ? NearestOfWidth<2>
                       : width == 4 ? NearestOfWidth<4>
                                    : NearestOfWidth<0>;
  nearest(tile, width, codebook, half_norms, size, codes);
}

// The three butterfly stages that stay inside one register.
PILUM_AVX2_INLINE __m256 HadamardOfLanes(__m256 x) {
  x = _mm256_fmadd_ps(x, _mm256_setr_ps(1, -1, 1, -1, 1, -1, 1, -1), _mm256_permute_ps(x, 0xb1));
  x = _mm256_fmadd_ps(x, _mm256_setr_ps(1, 1, -1, -1, 1, 1, -1, -1), _mm256_permute_ps(x, 0x4e));
  return _mm256_fmadd_ps(x, _mm256_setr_ps(1, 1, 1, 1, -1, -1, -1, -1),
                         _mm256_permute2f128_ps(x, x, 1));
}

PILUM_AVX2_INLINE void StoreButterfly(__m256 a, __m256 b, float* sum, float* difference) {
  _mm256_storeu_ps(sum, _mm256_add_ps(a, b));
  _mm256_storeu_ps(difference, _mm256_sub_ps(a, b));
}

PILUM_AVX2 void Hadamard(float* x, const float* factors, size_t n) {
  for (size_t i = 0; i < n; i += 16) {
    const __m256 a = _mm256_mul_ps(_mm256_loadu_ps(x + i), _mm256_loadu_ps(factors + i));
    const __m256 b = _mm256_mul_ps(_mm256_loadu_ps(x + i + 8), _mm256_loadu_ps(factors + i + 8));
    StoreButterfly(HadamardOfLanes(a), HadamardOfLanes(b), x + i, x + i + 8);
  }
  size_t step = 16;
  for (; 4 * step <= n; step *= 4) {
    for (size_t first = 0; first < n; first += 4 * step) {
      for (float* at = x + first; at < x + first + step; at += 8) {
        __m256 v[4];
        for (size_t i = 0; i < 4; ++i) v[i] = _mm256_loadu_ps(at + i * step);
        StoreButterfly(_mm256_add_ps(v[0], v[1]), _mm256_add_ps(v[2], v[3]), at, at + 2 * step);
        StoreButterfly(_mm256_sub_ps(v[0], v[1]), _mm256_sub_ps(v[2], v[3]), at + step,
                       at + 3 * step);
      }
    }
  }
  if (step == n) return;
  for (float* at = x; at < x + step; at += 8) {
    StoreButterfly(_mm256_loadu_ps(at), _mm256_loadu_ps(at + step), at, at + step);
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

}  // namespace pilum::avx2

#endif
