// AVX-512 kernels that find nearest centroids and encode rows, and the AVX-512 table.
#ifdef __x86_64__

#include <algorithm>
#include <cmath>

#include "base/matrix.h"
#include "kernels/avx512.h"
#include "kernels/instruction_sets.h"

namespace pilum {
namespace avx512 {
namespace {

// kRows rows against kVectors registers of two panels each, from `panel` on.
template <size_t kRows, size_t kVectors>
PILUM_AVX512 void ScoreTile(const QuantizedRow* rows, const PanelView& panels, size_t panel,
                            float* out) {
  const size_t panel_size = panels.pairs * 2 * kPanelPoints;
  const int16_t* values = panels.values + panel * panel_size;
  Int32s sums[kRows][kVectors] = {};
  for (size_t j = 0; j < panels.pairs; ++j, values += 2 * kPanelPoints) {
    __m512i points[kVectors];
    for (size_t v = 0; v < kVectors; ++v) {
      points[v] =
          Join(LoadHalf(values + 2 * v * panel_size), LoadHalf(values + (2 * v + 1) * panel_size));
    }
#pragma GCC unroll 8
    for (size_t r = 0; r < kRows; ++r) {
      const __m512i pair = _mm512_set1_epi32(
          LoadUnaligned<int32_t>(reinterpret_cast<const uint8_t*>(rows[r].values + 2 * j)));
      for (size_t v = 0; v < kVectors; ++v) AddWordProducts(pair, points[v], sums[r][v]);
    }
  }
#pragma GCC unroll 8
  for (size_t r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) {
      const size_t first = (panel + 2 * v) * kPanelPoints;
      const __m512 product = _mm512_mul_ps(ToFloats(sums[r][v]), _mm512_set1_ps(rows[r].scale));
      _mm512_storeu_ps(out + r * panels.num_panels * kPanelPoints + first,
                       _mm512_fmadd_ps(product, _mm512_loadu_ps(panels.scales + first),
                                       _mm512_loadu_ps(panels.biases + first)));
    }
  }
}

template <size_t kRows, size_t kVectors>
void ScoreRows(const QuantizedRow* rows, const PanelView& panels, size_t panel, float* out) {
  for (; panel + 2 * kVectors <= panels.num_panels; panel += 2 * kVectors) {
    ScoreTile<kRows, kVectors>(rows, panels, panel, out);
  }
  if constexpr (kVectors > 1) {
    ScoreRows<kRows, kVectors / 2>(rows, panels, panel, out);
  } else if (panel < panels.num_panels) {  // an odd one: the panel before it is scored again
    ScoreTile<kRows, 1>(rows, panels, panel - 1, out);
  }
}

// One panel cannot fill a register, and a few rows cannot hide the latency of the products.
void PanelScores(const QuantizedRow* rows, size_t count, const PanelView& panels, float* out) {
  const size_t stride = panels.num_panels * kPanelPoints;
  size_t r = 0;
  if (panels.num_panels > 1) {
    for (; r + 8 <= count; r += 8) ScoreRows<8, 2>(rows + r, panels, 0, out + r * stride);
    for (; r + 4 <= count; r += 4) ScoreRows<4, 4>(rows + r, panels, 0, out + r * stride);
  }
  if (r < count) Avx2Kernels().panel_scores(rows + r, count - r, panels, out + r * stride);
}

// kWidth is the width if it is known when compiling, else 0.
template <size_t kWidth>
PILUM_AVX512 void NearestOfWidth(const float* tile, size_t width, const float* codebook,
                                 const float* half_norms, size_t size, uint8_t* codes) {
  if constexpr (kWidth != 0) width = kWidth;
  __m512 best[2] = {_mm512_set1_ps(INFINITY), _mm512_set1_ps(INFINITY)};
  __m512i best_code[2] = {};
  __m512i code = _mm512_setzero_si512();
  for (size_t c = 0; c < size; ++c, code = _mm512_add_epi32(code, _mm512_set1_epi32(1))) {
    __m512 scores[2] = {_mm512_set1_ps(half_norms[c]), _mm512_set1_ps(half_norms[c])};
    for (size_t j = 0; j < width; ++j) {
      const __m512 value = _mm512_set1_ps(codebook[c * width + j]);
      for (size_t v = 0; v < 2; ++v) {
        scores[v] =
            _mm512_fnmadd_ps(_mm512_loadu_ps(tile + j * kBlockRows + 16 * v), value, scores[v]);
      }
    }
    for (size_t v = 0; v < 2; ++v) {
      const auto nearer = _mm512_cmp_ps_mask(scores[v], best[v], _CMP_LT_OQ);
      best_code[v] = _mm512_mask_mov_epi32(best_code[v], nearer, code);
      best[v] = _mm512_min_ps(scores[v], best[v]);
    }
  }
  for (size_t v = 0; v < 2; ++v) StoreLowBytes(codes + 16 * v, best_code[v]);
}

void NearestCodewords(const float* tile, size_t width, const float* codebook,
                      const float* half_norms, size_t size, uint8_t* codes) {
  const auto nearest = width == 2   ? NearestOfWidth<2>
                       : width == 4 ? NearestOfWidth<4>
                                    : NearestOfWidth<0>;
  nearest(tile, width, codebook, half_norms, size, codes);
}

// The four butterfly stages that stay inside one register.
PILUM_AVX512_INLINE __m512 HadamardOfLanes(__m512 x) {
#pragma GCC unroll 4
  for (int stage = 0; stage < 4; ++stage) {
    const auto partners = reinterpret_cast<__m512i>(kLanes ^ (1 << stage));
    const __m512 signs = ToFloats(1 - 2 * ((kLanes >> stage) & 1));
    x = _mm512_fmadd_ps(x, signs, _mm512_permutexvar_ps(partners, x));
  }
  return x;
}

// The stages among kCount registers that lie `step` values apart. The first pass has factors.
template <size_t kCount>
PILUM_AVX512 void HadamardPass(float* x, const float* factors, size_t n, size_t step) {
  for (size_t first = 0; first < n; first += kCount * step) {
    for (size_t at = first; at < first + step; at += 16) {
      __m512 values[kCount];
#pragma GCC unroll 8
      for (size_t v = 0; v < kCount; ++v) {
        values[v] = _mm512_loadu_ps(x + at + v * step);
        if (factors == nullptr) continue;
        values[v] = HadamardOfLanes(values[v] * _mm512_loadu_ps(factors + at + v * step));
      }
#pragma GCC unroll 3
      for (size_t apart = 1; apart < kCount; apart *= 2) {
#pragma GCC unroll 8
        for (size_t v = 0; v < kCount; ++v) {
          if ((v & apart) != 0) continue;
          const __m512 difference = values[v] - values[v + apart];
          values[v] += values[v + apart];
          values[v + apart] = difference;
        }
      }
#pragma GCC unroll 8
      for (size_t v = 0; v < kCount; ++v) _mm512_storeu_ps(x + at + v * step, values[v]);
    }
  }
}

void Hadamard(float* x, const float* factors, size_t n) {
  static constexpr decltype(&HadamardPass<1>) kByStages[] = {HadamardPass<1>, HadamardPass<2>,
                                                             HadamardPass<4>, HadamardPass<8>};
  for (size_t step = 16; step < n || factors != nullptr; step *= 8, factors = nullptr) {
    kByStages[std::min(__builtin_ctzll(n / step), 3)](x, factors, n, step);
  }
}

}  // namespace

void AddTrainingKernels(Kernels& table) {
  table.panel_scores = PanelScores;
  table.nearest_codewords = NearestCodewords;
  table.hadamard = Hadamard;
}

}  // namespace avx512

// The kernels that are left to AVX2 wait for memory, or for the latency of short sums.
const Kernels& Avx512Kernels() {
  static const Kernels table = [] {
    Kernels made = Avx2Kernels();
    made.name = "avx512";
    avx512::AddTrainingKernels(made);
    avx512::AddScanKernels(made);
    avx512::AddRowKernels(made);
    avx512::AddSelectKernels(made);
    return made;
  }();
  return table;
}

}  // namespace pilum

#endif
