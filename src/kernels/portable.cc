// The reference kernels, in plain C++.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/matrix.h"
#include "kernels/instruction_sets.h"

namespace pilum {

float HalfToFloat(uint16_t half) {
  const uint32_t sign = (half & 0x8000U) << 16;
  const uint32_t magnitude = (half & 0x7fffU) << 13;
  if ((half & 0x7c00U) == 0x7c00U) return std::bit_cast<float>(sign | magnitude | 0x7f800000U);
  // Scaling by the difference of the exponent biases also handles subnormals.
  return std::bit_cast<float>(sign | magnitude) * 0x1p112F;
}

namespace portable {
namespace {

// Sums in eight lanes, which compilers vectorise without reordering anything.
template <typename Term>
float SumLanes(size_t n, Term term) {
  std::array<float, 8> lanes = {};
  size_t i = 0;
  for (; i + 8 <= n; i += 8) {
    for (size_t lane = 0; lane < 8; ++lane) lanes[lane] += term(i + lane);
  }
  float sum = 0;
  for (; i < n; ++i) sum += term(i);
  for (const float lane : lanes) sum += lane;
  return sum;
}

float Dot(const float* a, const float* b, size_t n) {
  return SumLanes(n, [=](size_t i) { return a[i] * b[i]; });
}

float L2(const float* a, const float* b, size_t n) {
  return SumLanes(n, [=](size_t i) { return (a[i] - b[i]) * (a[i] - b[i]); });
}

uint32_t Hamming(const uint8_t* a, const uint8_t* b, size_t bytes) {
  uint32_t count = 0;
  for (size_t i = 0; i < bytes; ++i) count += std::popcount(static_cast<uint8_t>(a[i] ^ b[i]));
  return count;
}

template <typename T>
void Widen(const uint8_t* values, size_t n, float* out) {
  for (size_t i = 0; i < n; ++i) {
    out[i] = static_cast<float>(LoadUnaligned<T>(values + i * sizeof(T)));
  }
}

void ToFloat(ValueType type, const uint8_t* values, size_t n, float* out) {
  switch (type) {
    case ValueType::kFloat16:
      for (size_t i = 0; i < n; ++i) out[i] = HalfToFloat(LoadUnaligned<uint16_t>(values + 2 * i));
      return;
    case ValueType::kFloat32:
      return Widen<float>(values, n, out);
    case ValueType::kFloat64:
      return Widen<double>(values, n, out);
    case ValueType::kInt8:
      return Widen<int8_t>(values, n, out);
    case ValueType::kUInt8:
      return Widen<uint8_t>(values, n, out);
  }
}

void QuantizeRow(const float* x, const float* origin, size_t n, float factor, int16_t* out) {
  for (size_t i = 0; i < n; ++i) {
    out[i] = static_cast<int16_t>(std::lrint((x[i] - origin[i]) * factor));
  }
}

void PanelScores(const QuantizedRow* rows, size_t count, const PanelView& panels, float* out) {
  for (size_t r = 0; r < count; ++r) {
    const int16_t* row = rows[r].values;
    const int16_t* values = panels.values;
    for (size_t first = 0; first < panels.num_panels * kPanelPoints; first += kPanelPoints) {
      std::array<int32_t, kPanelPoints> sums = {};
      for (size_t j = 0; j < panels.pairs; ++j, values += 2 * kPanelPoints) {
        for (size_t p = 0; p < kPanelPoints; ++p) {
          sums[p] += row[2 * j] * values[2 * p] + row[2 * j + 1] * values[2 * p + 1];
        }
      }
      for (size_t p = 0; p < kPanelPoints; ++p) {
        const float product = static_cast<float>(sums[p]) * rows[r].scale;
        *out++ = panels.biases[first + p] + product * panels.scales[first + p];
      }
    }
  }
}

size_t Argmin(const float* values, size_t n) {
  return std::min_element(values, values + n) - values;
}

void AddFixedPoint(const float* x, const float* anchor, size_t n, float factor, int64_t* sum) {
  for (size_t i = 0; i < n; ++i) {
    sum[i] += std::lrint(std::clamp((x[i] - anchor[i]) * factor, -0x1p30F, 0x1p30F));
  }
}

void ResidualTile(const float* const* rows, const float* const* anchors, size_t n, float* tile) {
  for (size_t r = 0; r < kBlockRows; ++r) {
    for (size_t j = 0; j < n; ++j) tile[j * kBlockRows + r] = rows[r][j] - anchors[r][j];
  }
}

void NearestCodewords(const float* tile, size_t width, const float* codebook,
                      const float* half_norms, size_t size, uint8_t* codes) {
  std::array<float, kBlockRows> best;
  std::array<float, kBlockRows> scores;
  best.fill(INFINITY);
  std::fill_n(codes, kBlockRows, 0);
  for (size_t c = 0; c < size; ++c) {
    scores.fill(half_norms[c]);
    for (size_t j = 0; j < width; ++j) {
      for (size_t r = 0; r < kBlockRows; ++r) {
        scores[r] -= tile[j * kBlockRows + r] * codebook[c * width + j];
      }
    }
    for (size_t r = 0; r < kBlockRows; ++r) {
      codes[r] = scores[r] < best[r] ? static_cast<uint8_t>(c) : codes[r];
      best[r] = std::min(best[r], scores[r]);
    }
  }
}

void Hadamard(float* x, const float* factors, size_t n) {
  for (size_t i = 0; i < n; ++i) x[i] *= factors[i];
  for (size_t half = 1; half < n; half *= 2) {
    for (size_t first = 0; first < n; first += 2 * half) {
      for (size_t i = first; i < first + half; ++i) {
        const float difference = x[i] - x[i + half];
        x[i] += x[i + half];
        x[i + half] = difference;
      }
    }
  }
}

void ProductTables(const float* query, const uint32_t* bounds, size_t tables,
                   const float* codewords, size_t size, float* out) {
  std::fill_n(out, tables * size, 0.0F);
  for (size_t t = 0; t < tables; ++t) {
    for (size_t j = bounds[t]; j < bounds[t + 1]; ++j) {
      for (size_t c = 0; c < size; ++c) out[t * size + c] += query[j] * codewords[j * size + c];
    }
  }
}

void BitTables(const float* query, size_t tables, float* out) {
  for (size_t t = 0; t < tables; ++t, query += 4, out += kTableEntries) {
    out[0] = 0;
    for (size_t entry = 1; entry < kTableEntries; ++entry) {
      out[entry] = out[entry & (entry - 1)] + query[std::countr_zero(entry)];
    }
  }
}

TableScale QuantizeTables(const float* values, size_t tables, uint8_t* out) {
  float range = 0;
  for (size_t t = 0; t < tables; ++t) {
    const float* table = values + t * kTableEntries;
    const auto [low, high] = std::minmax_element(table, table + kTableEntries);
    range = std::max(range, *high - *low);
  }
  const float factor = range > 1e-30F ? 255 / range : 0;
  TableScale scale = {range / 255, 0};
  for (size_t t = 0; t < tables; ++t, values += kTableEntries) {
    const float low = *std::min_element(values, values + kTableEntries);
    scale.offset += low;
    for (size_t e = 0; e < kTableEntries; ++e) {
      *out++ = static_cast<uint8_t>(std::lrint((values[e] - low) * factor));
    }
  }
  return scale;
}

uint32_t FastScan(const FastScanQuery& query, CodeBlock block, CodeBlock /*ahead*/, float threshold,
                  float* estimates) {
  std::array<uint32_t, kBlockRows> sums = {};
  const uint8_t* bytes = block.bytes;
  for (size_t j = 0; j < query.code_bytes; ++j, bytes += block.width) {
    const uint8_t* low = query.tables + 2 * j * kTableEntries;
    const uint8_t* high = low + kTableEntries;
    for (size_t r = 0; r < block.width; ++r) {
      sums[r] += (low[bytes[r] & 15] + high[bytes[r] >> 4] + 1) / 2;
    }
  }
  uint32_t below = 0;
  std::fill_n(estimates, kBlockRows, 0.0F);
  for (size_t r = 0; r < block.width; ++r) {
    const auto factor = [&](size_t f) {
      return LoadUnaligned<float>(bytes + (f * block.width + r) * sizeof(float));
    };
    float estimate = query.scale * static_cast<float>(sums[r]) + query.offset;
    if (query.num_factors >= 2) estimate *= factor(1);
    if (query.num_factors >= 1) estimate += query.base + query.weight * factor(0);
    if (query.num_factors >= 3) estimate -= query.slack * factor(2);
    estimates[r] = estimate;
    below |= static_cast<uint32_t>(estimate < threshold) << r;
  }
  return below;
}

void PackedDots(const PackedRows& rows, const uint32_t* positions, size_t count, int32_t* out) {
  const int mask = (1 << rows.width) - 1;
  for (size_t i = 0; i < count; ++i) {
    const uint8_t* code = rows.codes + positions[i] * rows.stride;
    const int16_t* query = rows.query;
    int32_t sum = 0;
    for (size_t g = 0; g < rows.groups; ++g, code += 32) {
      for (int shift = 0; shift < 16; shift += rows.width, query += 16) {
        for (size_t lane = 0; lane < 16; ++lane) {
          sum += query[lane] * ((LoadUnaligned<uint16_t>(code + 2 * lane) >> shift) & mask);
        }
      }
    }
    out[i] = sum;
  }
}

ValueRange FoldMinima(const float* values, size_t n, size_t lanes, float* minima) {
  ValueRange range = {INFINITY, -INFINITY};
  for (size_t lane = 0; lane < lanes; ++lane) {
    float minimum = INFINITY;
    for (size_t i = lane; i < n; i += lanes) minimum = std::min(minimum, values[i]);
    minima[lane] = minimum;
    if (minimum < INFINITY) range = {std::min(range.least, minimum), std::max(range.most, minimum)};
  }
  return range;
}

size_t CountBelow(const float* values, size_t n, float limit) {
  return std::count_if(values, values + n, [&](float value) { return value < limit; });
}

size_t PositionsBelow(const float* values, size_t n, float limit, uint32_t* out) {
  size_t count = 0;
  for (uint32_t i = 0; i < n; ++i) {
    if (values[i] < limit) out[count++] = i;
  }
  return count;
}

template <typename Value>
void RowDots(const uint8_t* rows, size_t stride, uint32_t from, const uint32_t* positions,
             size_t count, int32_t* out) {
  const uint8_t* own = rows + from * stride;
  for (size_t i = 0; i < count; ++i) {
    const uint8_t* other = rows + positions[i] * stride;
    int32_t sum = 0;
    for (size_t at = 0; at < stride; at += sizeof(Value)) {
      sum += LoadUnaligned<Value>(own + at) * LoadUnaligned<Value>(other + at);
    }
    out[i] = sum;
  }
}

constexpr Kernels kTable = {
    .name = "portable",
    .dot = Dot,
    .l2 = L2,
    .hamming = Hamming,
    .to_float = ToFloat,
    .quantize_row = QuantizeRow,
    .panel_scores = PanelScores,
    .argmin = Argmin,
    .add_fixed_point = AddFixedPoint,
    .residual_tile = ResidualTile,
    .nearest_codewords = NearestCodewords,
    .hadamard = Hadamard,
    .product_tables = ProductTables,
    .bit_tables = BitTables,
    .quantize_tables = QuantizeTables,
    .fast_scan = FastScan,
    .packed_dots = PackedDots,
    .fold_minima = FoldMinima,
    .count_below = CountBelow,
    .positions_below = PositionsBelow,
    .byte_dots = RowDots<int8_t>,
    .word_dots = RowDots<int16_t>,
};

}  // namespace
}  // namespace portable

const Kernels& PortableKernels() { return portable::kTable; }

}  // namespace pilum
