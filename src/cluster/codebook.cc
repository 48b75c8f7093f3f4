#include "cluster/codebook.h"

#include <array>
#include <cmath>
#include <numeric>

#include "base/hash.h"
#include "kernels/kernels.h"

namespace pilum {
namespace {

constexpr int kColdIterations = 12;
constexpr int kWarmIterations = 4;

// Draws codewords from the rows, each with a chance in proportion to its squared distance from the
// codewords so far (k-means++: Arthur and Vassilvitskii, 2007).
class Seeder {
 public:
  Seeder(const TiledRows& rows, uint64_t seed)
      : rows_(rows),
        random_(seed),
        nearest_(rows.num_tiles * kBlockRows, INFINITY),
        tile_weights_(rows.num_tiles) {}

  void Keep(const float* codeword) {
    total_ = 0;
    for (size_t t = 0; t < rows_.num_tiles; ++t) {
      const float* tile = rows_.values + t * rows_.stride;
      std::array<float, kBlockRows> distances = {};
      for (size_t j = 0; j < rows_.width; ++j, tile += kBlockRows) {
        for (size_t r = 0; r < kBlockRows; ++r) {
          distances[r] += (tile[r] - codeword[j]) * (tile[r] - codeword[j]);
        }
      }
      float* nearest = nearest_.data() + t * kBlockRows;
      for (size_t r = 0; r < kBlockRows; ++r) nearest[r] = std::min(nearest[r], distances[r]);
      total_ += tile_weights_[t] = std::reduce(nearest, nearest + kBlockRows);
    }
  }

  void Draw(float* codeword) {
    size_t t = 0;
    size_t r = 0;
    double left = random_.Unit() * total_;
    for (; t + 1 < rows_.num_tiles && left > tile_weights_[t]; ++t) left -= tile_weights_[t];
    const float* nearest = nearest_.data() + t * kBlockRows;
    for (; r + 1 < kBlockRows && left > nearest[r]; ++r) left -= nearest[r];
    for (size_t j = 0; j < rows_.width; ++j) {
      codeword[j] = rows_.values[t * rows_.stride + j * kBlockRows + r];
    }
    Keep(codeword);
  }

 private:
  const TiledRows& rows_;
  Random random_;
  std::vector<float> nearest_;
  std::vector<float> tile_weights_;
  double total_ = 0;
};

// One Lloyd iteration. Returns each codeword's number of rows.
std::vector<int32_t> Iterate(const TiledRows& rows, size_t size, std::vector<float>& codebook) {
  const std::vector<float> half_norms = HalfNorms(codebook, rows.width);
  std::vector<float> sums(codebook.size());
  std::vector<int32_t> counts(size);
  std::array<uint8_t, kBlockRows> codes;
  for (size_t t = 0; t < rows.num_tiles; ++t) {
    const float* tile = rows.values + t * rows.stride;
    kernels().nearest_codewords(tile, rows.width, codebook.data(), half_norms.data(), size,
                                codes.data());
    for (const uint8_t code : codes) ++counts[code];
    for (size_t j = 0; j < rows.width; ++j, tile += kBlockRows) {
      for (size_t r = 0; r < kBlockRows; ++r) sums[codes[r] * rows.width + j] += tile[r];
    }
  }
  for (size_t i = 0; i < codebook.size(); ++i) {
    const int32_t count = counts[i / rows.width];
    if (count > 0) codebook[i] = sums[i] / static_cast<float>(count);
  }
  return counts;
}

}  // namespace

std::vector<float> TrainCodebook(const TiledRows& rows, size_t size, uint64_t seed,
                                 std::span<const float> start) {
  std::vector<float> codebook(start.begin(), start.end());
  codebook.resize(size * rows.width);
  // Codewords that get no rows are drawn afresh; from a cold start that is all of them.
  const std::vector<int32_t> counts =
      start.empty() ? std::vector<int32_t>(size) : Iterate(rows, size, codebook);
  if (std::count(counts.begin(), counts.end(), 0) > 0) {
    Seeder seeder(rows, seed);
    for (size_t c = 0; c < size; ++c) {
      if (counts[c] > 0) seeder.Keep(&codebook[c * rows.width]);
    }
    for (size_t c = 0; c < size; ++c) {
      if (counts[c] == 0) seeder.Draw(&codebook[c * rows.width]);
    }
  }
  for (int i = 0; i < (start.empty() ? kColdIterations : kWarmIterations); ++i) {
    Iterate(rows, size, codebook);
  }
  return codebook;
}

std::vector<float> HalfNorms(std::span<const float> codebook, size_t width) {
  std::vector<float> half_norms(codebook.size() / width);
  for (size_t i = 0; i < codebook.size(); ++i)
    half_norms[i / width] += codebook[i] * codebook[i] / 2;
  return half_norms;
}

void TileResiduals(Rows rows, Rows anchors, size_t begin, size_t end, Buffer<float>& tiles) {
  const size_t width = end - begin;
  tiles.resize(RoundUp(rows.size(), kBlockRows) * width);
  std::array<const float*, kBlockRows> tile_rows;
  std::array<const float*, kBlockRows> tile_anchors;
  for (size_t first = 0; first < rows.size(); first += kBlockRows) {
    for (size_t r = 0; r < kBlockRows; ++r) {
      const size_t row = first + r < rows.size() ? first + r : (first + r) % rows.size();
      tile_rows[r] = rows[row] + begin;
      tile_anchors[r] = anchors[row] + begin;
    }
    kernels().residual_tile(tile_rows.data(), tile_anchors.data(), width, &tiles[first * width]);
  }
}

}  // namespace pilum
