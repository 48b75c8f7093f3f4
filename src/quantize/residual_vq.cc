// RVQ: each stage has a codebook, and quantizes what the stages before it left over (Chen, Guan and
// Wang, 2010). Stages are shared out among blocks of dimensions, which train independently and keep
// encoding and look-up tables cheap in any dimension (product residual quantization: Niu et al.,
// 2023). Up to kStagesPerBlock stages make one block, which is plain residual quantization.
//
// State: each stage's (codewords, width of its block) codebook in turn.
#include <array>

#include "base/hash.h"
#include "cluster/codebook.h"
#include "quantize/table_quantizer.h"

namespace pilum {
namespace {

constexpr size_t kStagesPerBlock = 4;

struct Stage {
  size_t block = 0;
  size_t begin = 0;  // the block's first dimension
  size_t width = 0;
  size_t state_offset = 0;
};

size_t CodewordsOf(const QuantizerSpec& spec) { return size_t{1} << *spec.num_bits; }

// Blocks get dimensions in proportion to their stages.
std::vector<Stage> StagesOf(const QuantizerSpec& spec) {
  const size_t count = *spec.num_sub_vectors;
  const size_t blocks = CeilDiv(count, kStagesPerBlock);
  std::vector<Stage> stages;
  size_t offset = 0;
  for (size_t block = 0; block < blocks; ++block) {
    const size_t last = (block + 1) * count / blocks;
    const size_t begin = stages.size() * spec.dimension / count;
    const size_t width = last * spec.dimension / count - begin;
    for (; stages.size() < last; offset += width * CodewordsOf(spec)) {
      stages.push_back({block, begin, width, offset});
    }
  }
  return stages;
}

class StageCodebook {
 public:
  StageCodebook(std::span<const float> codewords, size_t width)
      : width_(width),
        codewords_(codewords.begin(), codewords.end()),
        half_norms_(HalfNorms(codewords, width)) {}

  const float* codeword(size_t index) const { return &codewords_[index * width_]; }

  // Chooses an index for each column of tile (width, kBlockRows), and leaves the rest in the tile.
  void Apply(float* tile, uint8_t* indexes) const {
    kernels().nearest_codewords(tile, width_, codewords_.data(), half_norms_.data(),
                                half_norms_.size(), indexes);
    for (size_t r = 0; r < kBlockRows; ++r) {
      const float* chosen = codeword(indexes[r]);
      for (size_t j = 0; j < width_; ++j) tile[j * kBlockRows + r] -= chosen[j];
    }
  }

 private:
  size_t width_;
  Buffer<float> codewords_;
  std::vector<float> half_norms_;
};

class ResidualVectorQuantizer final : public TableQuantizer {
 public:
  ResidualVectorQuantizer(const QuantizerSpec& spec, std::span<const float> origin,
                          std::span<const float> state)
      : TableQuantizer(ResidualTerms(spec, origin), *spec.num_sub_vectors, *spec.num_bits),
        stages_(StagesOf(spec)),
        by_dimension_(state.size()) {
    for (const Stage& stage : stages_) {
      const auto codewords = state.subspan(stage.state_offset, stage.width * table_size());
      codebooks_.emplace_back(codewords, stage.width);
      float* transposed = &by_dimension_[stage.state_offset];
      for (size_t i = 0; i < codewords.size(); ++i) {
        transposed[i % stage.width * table_size() + i / stage.width] = codewords[i];
      }
    }
  }

 private:
  void ChooseIndexes(float* tile, uint8_t* indexes) const override {
    for (size_t s = 0; s < stages_.size(); ++s) {
      codebooks_[s].Apply(tile + stages_[s].begin * kBlockRows, indexes + s * kBlockRows);
    }
  }

  void Reconstruct(const uint8_t* indexes, size_t stride, float* residual) const override {
    std::fill_n(residual, dimension(), 0.0F);
    for (size_t s = 0; s < stages_.size(); ++s) {
      const float* codeword = codebooks_[s].codeword(indexes[s * stride]);
      for (size_t j = 0; j < stages_[s].width; ++j) residual[stages_[s].begin + j] += codeword[j];
    }
  }

  void FillTables(const float* weights, float* tables) const override {
    for (const Stage& stage : stages_) {
      const std::array<uint32_t, 2> bounds = {0, static_cast<uint32_t>(stage.width)};
      kernels().product_tables(weights + stage.begin, bounds.data(), 1,
                               &by_dimension_[stage.state_offset], table_size(), tables);
      tables += table_size();
    }
  }

  std::vector<Stage> stages_;
  std::vector<StageCodebook> codebooks_;
  Buffer<float> by_dimension_;  // each stage's (width, codewords)
};

class ResidualVectorKind final : public QuantizerKind {
 public:
  std::string_view name() const override { return "RVQ"; }

  // The defaults are those of PQ, for codes of the same size.
  Status Resolve(QuantizerSpec& spec) const override {
    const int bits = spec.num_bits.value_or(spec.num_sub_vectors ? 8 : 4);
    if (bits != 4 && bits != 8) return InvalidInput("num_bits must be 4 or 8 for RVQ, not ", bits);
    const auto dimension = static_cast<int>(spec.dimension);
    const int count = spec.num_sub_vectors.value_or((2 * dimension + bits - 1) / bits);
    const int most = std::max(dimension, static_cast<int>(kStagesPerBlock));
    if (count < 1 || count > most) {
      return InvalidInput("num_sub_vectors, the number of RVQ stages, must be 1 to ", most,
                          " for dimension ", dimension, ", not ", count);
    }
    spec.num_bits = bits;
    spec.num_sub_vectors = count;
    return Status::OK();
  }

  TrainingNeeds Needs(const QuantizerSpec& spec) const override {
    const Stage last = StagesOf(spec).back();
    return {.min_rows = 256,
            .sample_rows = *spec.num_bits == 4 ? size_t{4096} : size_t{16384},
            .num_parts = last.block + 1,
            .state_size = last.state_offset + last.width * CodewordsOf(spec)};
  }

  std::vector<float> TrainPart(const QuantizerSpec& spec, size_t part,
                               const TrainingSet& set) const override {
    std::vector<Stage> stages = StagesOf(spec);
    std::erase_if(stages, [&](const Stage& stage) { return stage.block != part; });
    const size_t width = stages[0].width;
    Buffer<float> tiles;
    TileResiduals(set.rows, set.anchors, stages[0].begin, stages[0].begin + width, tiles);
    const TiledRows rows = {.values = tiles.data(),
                            .stride = width * kBlockRows,
                            .num_tiles = CeilDiv(set.rows.size(), kBlockRows),
                            .width = width};
    std::vector<float> state;
    std::array<uint8_t, kBlockRows> indexes;
    for (const Stage& stage : stages) {
      std::span<const float> start = set.previous_state;
      if (!start.empty()) start = start.subspan(stage.state_offset, width * CodewordsOf(spec));
      const std::vector<float> codewords =
          TrainCodebook(rows, CodewordsOf(spec), Hash(spec.seed, stage.state_offset), start);
      const StageCodebook codebook(codewords, width);
      for (size_t t = 0; t < rows.num_tiles; ++t) {
        codebook.Apply(&tiles[t * rows.stride], indexes.data());
      }
      state.insert(state.end(), codewords.begin(), codewords.end());
    }
    return state;
  }

  std::unique_ptr<Quantizer> Make(const QuantizerSpec& spec, std::span<const float> origin,
                                  std::span<const float> state) const override {
    return std::make_unique<ResidualVectorQuantizer>(spec, origin, state);
  }
};

}  // namespace

const QuantizerKind& ResidualVqKind() {
  static const ResidualVectorKind kind;
  return kind;
}

}  // namespace pilum
