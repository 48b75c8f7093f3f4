// FLAT: no loss. A code is the row itself, in the narrowest type that holds it.
#include <bit>

#include "cluster/panels.h"
#include "quantize/quantizer.h"
#include "quantize/residual.h"

namespace pilum {
namespace {

// Exact for a float that came from a finite half.
uint16_t FloatToHalf(float value) {
  const auto bits = std::bit_cast<uint32_t>(value * 0x1p-112F);
  return static_cast<uint16_t>(((bits >> 16) & 0x8000) | ((bits >> 13) & 0x7fff));
}

class FlatQuantizer final : public Quantizer {
 public:
  explicit FlatQuantizer(const QuantizerSpec& spec) : spec_(spec) {}

  const QuantizerSpec& spec() const { return spec_; }

  size_t code_size() const override {
    return spec_.binary ? spec_.dimension / 8 : spec_.dimension * SizeOf(spec_.value_type);
  }

  bool lossless() const override { return true; }

  void Encode(Rows rows, Rows /*anchors*/, uint8_t* codes) const override {
    for (const float* row : rows) {
      EncodeRow(row, codes);
      codes += code_size();
    }
  }

  void EncodeRow(const float* row, uint8_t* code) const {
    const size_t dimension = spec_.dimension;
    if (spec_.binary) {
      std::fill_n(code, dimension / 8, 0);
      for (size_t j = 0; j < dimension; ++j) code[j / 8] |= static_cast<int>(row[j]) << (j % 8);
    } else if (spec_.value_type == ValueType::kFloat32) {
      std::memcpy(code, row, dimension * sizeof(float));
    } else if (spec_.value_type == ValueType::kFloat16) {
      for (size_t j = 0; j < dimension; ++j) StoreUnaligned(code + 2 * j, FloatToHalf(row[j]));
    } else {
      for (size_t j = 0; j < dimension; ++j)
        code[j] = static_cast<uint8_t>(static_cast<int>(row[j]));
    }
  }

  void Decode(const uint8_t* code, const float* /*anchor*/, float* row) const override {
    if (!spec_.binary) return kernels().to_float(spec_.value_type, code, spec_.dimension, row);
    for (size_t j = 0; j < spec_.dimension; ++j)
      row[j] = static_cast<float>((code[j / 8] >> (j % 8)) & 1);
  }

  std::unique_ptr<Scorer> MakeScorer() const override;

 private:
  QuantizerSpec spec_;
};

class FlatScorer final : public Scorer {
 public:
  explicit FlatScorer(const FlatQuantizer& quantizer)
      : quantizer_(quantizer), bits_(quantizer.code_size()), row_(quantizer.spec().dimension) {}

  void SetQuery(const float* query) override {
    query_ = query;
    if (quantizer_.spec().binary) quantizer_.EncodeRow(query, bits_.data());
  }

  void Score(const RunCodes& rows, std::span<const uint32_t> positions, float* out) override {
    const QuantizerSpec& spec = quantizer_.spec();
    const size_t size = quantizer_.code_size();
    for (const uint32_t position : positions) {
      const uint8_t* code = rows.data + position * size;
      if (spec.binary) {
        *out++ = static_cast<float>(kernels().hamming(bits_.data(), code, size));
        continue;
      }
      const auto* row = reinterpret_cast<const float*>(code);
      if (spec.value_type != ValueType::kFloat32) {
        quantizer_.Decode(code, nullptr, row_.data());
        row = row_.data();
      }
      *out++ = Distance(spec.geometry, query_, row, spec.dimension);
    }
  }

 private:
  const FlatQuantizer& quantizer_;
  const float* query_ = nullptr;
  Buffer<uint8_t> bits_;
  Buffer<float> row_;
};

std::unique_ptr<Scorer> FlatQuantizer::MakeScorer() const {
  return std::make_unique<FlatScorer>(*this);
}

class FlatQuantizerKind final : public QuantizerKind {
 public:
  std::string_view name() const override { return "FLAT"; }

  Status Resolve(QuantizerSpec& spec) const override {
    ARROW_RETURN_NOT_OK(RefuseOption(spec.num_bits, "num_bits", name()));
    return RefuseOption(spec.num_sub_vectors, "num_sub_vectors", name());
  }

  std::unique_ptr<Quantizer> Make(const QuantizerSpec& spec, std::span<const float> /*origin*/,
                                  std::span<const float> /*state*/) const override {
    return std::make_unique<FlatQuantizer>(spec);
  }
};

}  // namespace

const QuantizerKind& FlatKind() {
  static const FlatQuantizerKind kind;
  return kind;
}

}  // namespace pilum
