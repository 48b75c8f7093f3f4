// The hot loops, as one table of functions per instruction set. The portable table is the reference
// that the tests hold the others against. Integer results are equal in all of them; float results
// may differ by rounding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/vector_type.h"

namespace pilum {

inline constexpr size_t kPanelPoints = 8;  // points in a panel
inline constexpr size_t kBlockRows = 32;   // rows in a FastScan block, and in a tile of columns
inline constexpr size_t kBlockStep = 8;    // a narrower block has a multiple of this
inline constexpr size_t kTableEntries = 16;

// A vector as int16 values times `scale`. Its integer norm is below 2^15, so the product of two
// cannot overflow int32 in any dimension.
struct QuantizedRow {
  const int16_t* values = nullptr;  // 2 * pairs
  float scale = 0;
};

// Points laid out for products with many rows.
struct PanelView {
  const int16_t* values = nullptr;  // (num_panels, pairs, kPanelPoints, 2)
  const float* scales = nullptr;    // (num_panels * kPanelPoints)
  const float* biases = nullptr;    // likewise
  size_t num_panels = 0;
  size_t pairs = 0;  // half the dimension, rounded up
};

// Rows of 4-bit codes, laid out for FastScan (André, Kermarrec and Le Scouarnec, 2015):
// (code_bytes, width) code bytes, then (num_factors, width) floats. A kernel may read up to
// kBlockRows - width bytes past the codes.
struct CodeBlock {
  const uint8_t* bytes = nullptr;
  size_t width = kBlockRows;  // a multiple of kBlockStep, up to kBlockRows
};

// What one query needs to scan such blocks.
//
// A row's `sum` adds, for each of its bytes j, the mean (rounded up) of tables[2j][low nibble] and
// tables[2j + 1][high nibble]. With v = scale * sum + offset and its factors f, its estimate is
//   0 factors: v                         2 factors: base + weight * f0 + f1 * v
//   1 factor:  base + weight * f0 + v    3 factors: base + weight * f0 + f1 * v - slack * f2
struct FastScanQuery {
  const uint8_t* tables = nullptr;  // (2 * code_bytes, kTableEntries)
  size_t code_bytes = 0;
  int num_factors = 0;
  float scale = 0;
  float offset = 0;
  float base = 0;
  float slack = 0;
  float weight = 1;
};

// Rows of unsigned `width`-bit integers, packed from the lowest bit up, and a query for them. The
// query is padded with zeros to whole groups of 32 code bytes and stored in PackedSlot order. A
// kernel may read a row to the end of its last group.
struct PackedRows {
  const uint8_t* codes = nullptr;
  size_t stride = 0;  // bytes from row to row
  size_t groups = 0;
  int width = 0;  // 1, 2, 4 or 8
  const int16_t* query = nullptr;
};

// Where the query keeps dimension `i`: shifting 16 lanes of 16 code bits then lines them up.
constexpr size_t PackedSlot(size_t i, int width) {
  const size_t fields = 16 / width;
  const size_t within = i % (16 * fields);
  return i - within + (within % fields) * 16 + within / fields;
}

struct TableScale {
  float step = 0;    // what one unit of a quantized entry stands for
  float offset = 0;  // the sum of the tables' minima
};

struct ValueRange {
  float least = 0;
  float most = 0;
};

struct Kernels {
  const char* name;

  // Distances
  float (*dot)(const float* a, const float* b, size_t n);
  float (*l2)(const float* a, const float* b, size_t n);
  uint32_t (*hamming)(const uint8_t* a, const uint8_t* b, size_t bytes);
  void (*to_float)(ValueType type, const uint8_t* values, size_t n, float* out);

  // Nearest centroid
  // out = round((x - origin) * factor)
  void (*quantize_row)(const float* x, const float* origin, size_t n, float factor, int16_t* out);
  // out (count, points) = bias + row scale * point scale * integer product
  void (*panel_scores)(const QuantizedRow* rows, size_t count, const PanelView& panels, float* out);
  // The first position of the minimum; n is a multiple of kPanelPoints.
  size_t (*argmin)(const float* values, size_t n);
  // sum += round((x - anchor) * factor), each term clamped to +-2^30
  void (*add_fixed_point)(const float* x, const float* anchor, size_t n, float factor,
                          int64_t* sum);

  // Encoding
  // tile (n, kBlockRows) = the transpose of rows - anchors, for kBlockRows rows
  void (*residual_tile)(const float* const* rows, const float* const* anchors, size_t n,
                        float* tile);
  // For each column of tile (width, kBlockRows), the nearest row of codebook (size, width).
  // half_norms holds half of each codeword's squared norm.
  void (*nearest_codewords)(const float* tile, size_t width, const float* codebook,
                            const float* half_norms, size_t size, uint8_t* codes);
  // x = H (x * factors), with H the Walsh-Hadamard matrix of +-1; n is a power of two from 16.
  void (*hadamard)(float* x, const float* factors, size_t n);

  // Scanning
  // out (tables, size) = products of query[bounds[t] .. bounds[t + 1]) with that table's codewords;
  // codewords is (dimension, size), and size a multiple of kTableEntries.
  void (*product_tables)(const float* query, const uint32_t* bounds, size_t tables,
                         const float* codewords, size_t size, float* out);
  // out (tables, kTableEntries) = the sum of query[4t + b] over the set bits b of each entry
  void (*bit_tables)(const float* query, size_t tables, float* out);
  // Rounds each entry, less its table's minimum, to 0..255 on one common scale.
  TableScale (*quantize_tables)(const float* values, size_t tables, uint8_t* out);
  // Writes kBlockRows estimates and returns a bit for each that is below `threshold`; those past
  // the block's width mean nothing. Meanwhile it prefetches `ahead`, which need not be readable.
  uint32_t (*fast_scan)(const FastScanQuery& query, CodeBlock block, CodeBlock ahead,
                        float threshold, float* estimates);
  // out[i] = the product of the query with row positions[i]
  void (*packed_dots)(const PackedRows& rows, const uint32_t* positions, size_t count,
                      int32_t* out);

  // Selecting. Counts of values and lanes are multiples of kBlockStep. NaN counts as infinity.
  // minima[l] = the least of values[l], values[l + lanes], ... Returns the least of those, and the
  // greatest that is below infinity.
  ValueRange (*fold_minima)(const float* values, size_t n, size_t lanes, float* minima);
  size_t (*count_below)(const float* values, size_t n, float limit);
  // Writes their positions, ascending, and returns their number. `out` has room for n.
  size_t (*positions_below)(const float* values, size_t n, float limit, uint32_t* out);

  // Graphs
  // out[i] = the product of rows `from` and positions[i], which are `stride` bytes each, a multiple
  // of 32. Values are int8 above -128, or int16 as in QuantizedRow.
  void (*byte_dots)(const uint8_t* rows, size_t stride, uint32_t from, const uint32_t* positions,
                    size_t count, int32_t* out);
  void (*word_dots)(const uint8_t* rows, size_t stride, uint32_t from, const uint32_t* positions,
                    size_t count, int32_t* out);
};

// The tables that this processor can run, from the portable one to the fastest.
std::vector<const Kernels*> SupportedKernels();

// The fastest supported table, or the one named by the environment variable PILUM_KERNELS.
const Kernels& ChooseKernels();

inline const Kernels& kernels() {
  static const Kernels& chosen = ChooseKernels();
  return chosen;
}

float HalfToFloat(uint16_t half);

}  // namespace pilum
