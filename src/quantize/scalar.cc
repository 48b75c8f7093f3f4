// SQ: one byte for each dimension of the residual, within that dimension's trained range.
//
// State: the lowest value and the step of each dimension. Code: the bytes, then the row term.
#include <cmath>

#include "quantize/packed_query.h"
#include "quantize/quantizer.h"
#include "quantize/residual.h"

namespace pilum {
namespace {

class ScalarQuantizer final : public Quantizer {
 public:
  ScalarQuantizer(ResidualTerms terms, std::span<const float> state) : terms_(std::move(terms)) {
    for (size_t j = 0; j < terms_.dimension(); ++j) {
      lows_.push_back(state[2 * j]);
      steps_.push_back(state[2 * j + 1]);
      inverse_steps_.push_back(steps_[j] > 1e-30F ? 1 / steps_[j] : 0);
    }
  }

  size_t code_size() const override { return lows_.size() + sizeof(float); }

  void Encode(Rows rows, Rows anchors, uint8_t* codes) const override {
    const size_t dimension = lows_.size();
    std::vector<int32_t> levels(dimension);
    std::vector<float> residual(dimension);
    std::vector<float> scratch(dimension);
    for (size_t i = 0; i < rows.size(); ++i, codes += code_size()) {
      const float* row = rows[i];
      const float* anchor = anchors[i];
      for (size_t j = 0; j < dimension; ++j) {
        const float level = (row[j] - anchor[j] - lows_[j]) * inverse_steps_[j] + 0.5F;
        scratch[j] = std::min(std::max(level, 0.0F), 255.0F);
      }
      for (size_t j = 0; j < dimension; ++j) {
        levels[j] = static_cast<int32_t>(scratch[j]);
        residual[j] = lows_[j] + steps_[j] * static_cast<float>(levels[j]);
      }
      std::copy(levels.begin(), levels.end(), codes);
      StoreUnaligned(codes + dimension, terms_.RowTerm(anchor, residual.data(), scratch.data()));
    }
  }

  void Decode(const uint8_t* code, const float* anchor, float* row) const override {
    for (size_t j = 0; j < lows_.size(); ++j) {
      row[j] = anchor[j] + (lows_[j] + steps_[j] * static_cast<float>(code[j]));
    }
  }

  std::unique_ptr<Scorer> MakeScorer() const override {
    return std::make_unique<ScalarScorer>(*this);
  }

 private:
  class ScalarScorer final : public Scorer {
   public:
    explicit ScalarScorer(const ScalarQuantizer& quantizer)
        : quantizer_(quantizer), weights_(quantizer.lows_.size()), packed_(weights_.size(), 8) {}

    void SetQuery(const float* query) override {
      quantizer_.terms_.Weights(query, weights_.data());
      offset_ = kernels().dot(weights_.data(), quantizer_.lows_.data(), weights_.size());
      // Measuring codes from the middle of their range keeps the weights' rounding from adding up.
      offset_ += 127.5F * kernels().dot(weights_.data(), quantizer_.steps_.data(), weights_.size());
      for (size_t j = 0; j < weights_.size(); ++j) weights_[j] *= quantizer_.steps_[j];
      packed_.Set(weights_.data());
      offset_ -= 127.5F * packed_.sum();
    }

    void Score(const RunCodes& rows, std::span<const uint32_t> positions, float* out) override {
      const size_t size = quantizer_.code_size();
      std::fill_n(out, positions.size(), offset_);
      packed_.AddDots(rows.data, size, positions, 1, out);
      const uint8_t* row_terms = rows.data + weights_.size();
      for (size_t i = 0; i < positions.size(); ++i) {
        out[i] =
            out[i] + LoadUnaligned<float>(row_terms + positions[i] * size) + rows.anchor_distance;
      }
    }

   private:
    const ScalarQuantizer& quantizer_;
    Buffer<float> weights_;
    PackedQuery packed_;
    float offset_ = 0;
  };

  ResidualTerms terms_;
  std::vector<float> lows_;
  std::vector<float> steps_;
  std::vector<float> inverse_steps_;
};

class ScalarQuantizerKind final : public QuantizerKind {
 public:
  std::string_view name() const override { return "SQ"; }

  Status Resolve(QuantizerSpec& spec) const override {
    if (spec.num_bits.value_or(8) != 8) {
      return InvalidInput("num_bits must be 8 for SQ, not ", *spec.num_bits,
                          "; RQ offers 1 to 9 bits");
    }
    spec.num_bits = 8;
    return RefuseOption(spec.num_sub_vectors, "num_sub_vectors", name());
  }

  TrainingNeeds Needs(const QuantizerSpec& spec) const override {
    return {.min_rows = 32,
            .sample_rows = 32768,
            .num_parts = CeilDiv(spec.dimension, kPartDimensions),
            .state_size = 2 * spec.dimension};
  }

  std::vector<float> TrainPart(const QuantizerSpec& spec, size_t part,
                               const TrainingSet& set) const override {
    const size_t begin = part * kPartDimensions;
    const size_t width = std::min(kPartDimensions, spec.dimension - begin);
    std::vector<float> lows(width, 0);
    std::vector<float> highs(width, 0);
    for (size_t i = 0; i < set.rows.size(); ++i) {
      for (size_t j = 0; j < width; ++j) {
        const float value = set.rows[i][begin + j] - set.anchors[i][begin + j];
        lows[j] = std::min(lows[j], value);
        highs[j] = std::max(highs[j], value);
      }
    }
    std::vector<float> state;
    for (size_t j = 0; j < width; ++j)
      state.insert(state.end(), {lows[j], (highs[j] - lows[j]) / 255});
    return state;
  }

  std::unique_ptr<Quantizer> Make(const QuantizerSpec& spec, std::span<const float> origin,
                                  std::span<const float> state) const override {
    return std::make_unique<ScalarQuantizer>(ResidualTerms(spec, origin), state);
  }

 private:
  static constexpr size_t kPartDimensions = 64;
};

}  // namespace

const QuantizerKind& ScalarKind() {
  static const ScalarQuantizerKind kind;
  return kind;
}

}  // namespace pilum
