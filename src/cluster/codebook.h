// K-means for codebooks: up to 256 codewords, usually of a few dimensions.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/matrix.h"

namespace pilum {

// Vectors transposed in tiles, as Kernels::nearest_codewords takes them.
struct TiledRows {
  const float* values = nullptr;  // tile t is (width, kBlockRows), at values + t * stride
  size_t stride = 0;
  size_t num_tiles = 0;
  size_t width = 0;
};

// (size, width) codewords, from `start` if it is not empty and else from k-means++ seeds.
std::vector<float> TrainCodebook(const TiledRows& rows, size_t size, uint64_t seed,
                                 std::span<const float> start = {});

// Half the squared norm of each codeword.
std::vector<float> HalfNorms(std::span<const float> codebook, size_t width);

// Dimensions [begin, end) of rows - anchors as (tiles, end - begin, kBlockRows). The last tile is
// filled up with the first rows.
void TileResiduals(Rows rows, Rows anchors, size_t begin, size_t end, Buffer<float>& tiles);

}  // namespace pilum
