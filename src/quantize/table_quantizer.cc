#include "quantize/table_quantizer.h"

#include <array>
#include <cmath>
#include <utility>

#include "cluster/codebook.h"

namespace pilum {

class TableQuantizer::TableScorer final : public Scorer {
 public:
  explicit TableScorer(const TableQuantizer& quantizer)
      : quantizer_(quantizer),
        weights_(quantizer.dimension()),
        scanner_(quantizer.layout_, quantizer.terms_.geometry()) {
    if (!quantizer.blocked()) wide_tables_.resize(quantizer.num_tables() * quantizer.table_size());
  }

  void SetQuery(const float* query) override {
    quantizer_.terms_.Weights(query, weights_.data());
    quantizer_.FillTables(weights_.data(), tables());
    if (quantizer_.blocked()) scanner_.Prepare(0, quantizer_.terms_.PreciseBelow(query));
  }

  void Score(const RunCodes& rows, std::span<const uint32_t> positions, float* out) override {
    const size_t bytes = quantizer_.layout_.code_bytes;
    const bool nibbles = quantizer_.blocked();
    const float weight = RowTermWeight(quantizer_.terms_.geometry(), rows.anchor_distance);
    for (const uint32_t position : positions) {
      const uint8_t* code = rows.data + position * (bytes + sizeof(float));
      const float sum = nibbles ? SumLookups<true>(code, bytes) : SumLookups<false>(code, bytes);
      *out++ = sum + weight * LoadUnaligned<float>(code + bytes) + rows.anchor_distance;
    }
  }

  void Scan(const RunCodes& packed, RunMask mask, Candidates& best) override {
    if (!quantizer_.blocked()) return ScanRows(packed, mask, best);
    scanner_.Offer(packed, mask, best);
  }

  void Estimate(const RunCodes& packed, float* out) override {
    quantizer_.blocked() ? scanner_.Estimate(packed, out) : Scorer::Estimate(packed, out);
  }

 private:
  float* tables() { return quantizer_.blocked() ? scanner_.tables() : wide_tables_.data(); }

  template <bool kNibbles>
  float SumLookups(const uint8_t* code, size_t bytes) {
    const float* tables = this->tables();
    const auto look_up = [&](size_t j) {
      if (!kNibbles) return tables[j * 256 + code[j]];
      return tables[j * 32 + (code[j] & 15)] + tables[j * 32 + 16 + (code[j] >> 4)];
    };
    // Separate sums, so that each addition need not wait for the one before.
    float first = 0;
    float second = 0;
    size_t j = 0;
    for (; j + 4 <= bytes; j += 4) {
      first += look_up(j) + look_up(j + 1);
      second += look_up(j + 2) + look_up(j + 3);
    }
    for (; j < bytes; ++j) first += look_up(j);
    return first + second;
  }

  const TableQuantizer& quantizer_;
  Buffer<float> weights_;
  Buffer<float> wide_tables_;
  BlockScanner scanner_;
};

TableQuantizer::TableQuantizer(ResidualTerms terms, size_t num_tables, int num_bits)
    : terms_(std::move(terms)),
      num_tables_(num_tables),
      num_bits_(num_bits),
      layout_{CeilDiv(num_tables * num_bits, 8), 1} {}

// Each bit for a dimension halves the error. Structure in the data may halve it again.
float TableQuantizer::coarseness() const {
  const auto bits = static_cast<float>(num_tables_ * num_bits_) / static_cast<float>(dimension());
  return std::exp2(-std::max(bits, 2.0F) - 1);
}

void TableQuantizer::Encode(Rows rows, Rows anchors, uint8_t* codes) const {
  Buffer<float> tile;
  Buffer<uint8_t> indexes((num_tables_ + 1) * kBlockRows, 0);
  Buffer<float> residual(dimension());
  Buffer<float> scratch(dimension());
  const size_t bytes = layout_.code_bytes;
  for (size_t first = 0; first < rows.size(); first += kBlockRows) {
    const size_t count = std::min(kBlockRows, rows.size() - first);
    TileResiduals(rows.subspan(first, count), anchors.subspan(first, count), 0, dimension(), tile);
    ChooseIndexes(tile.data(), indexes.data());
    for (size_t r = 0; r < count; ++r, codes += code_size()) {
      const uint8_t* column = indexes.data() + r;
      if (blocked()) {
        for (size_t j = 0; j < bytes; ++j) {
          codes[j] = column[2 * j * kBlockRows] | column[(2 * j + 1) * kBlockRows] << 4;
        }
      } else {
        for (size_t j = 0; j < bytes; ++j) codes[j] = column[j * kBlockRows];
      }
      Reconstruct(column, kBlockRows, residual.data());
      const float* anchor = anchors[first + r];
      StoreUnaligned(codes + bytes, terms_.geometry() == Geometry::kL2
                                        ? terms_.RowTerm(anchor, residual.data(), scratch.data())
                                        : terms_.DotRowTerm(rows[first + r], anchor,
                                                            residual.data(), scratch.data()));
    }
  }
}

void TableQuantizer::Decode(const uint8_t* code, const float* anchor, float* row) const {
  std::vector<uint8_t> indexes(num_tables_);
  for (size_t t = 0; t < num_tables_; ++t) {
    indexes[t] = blocked() ? (code[t / 2] >> (t % 2 * 4)) & 15 : code[t];
  }
  Reconstruct(indexes.data(), 1, row);
  const float factor = terms_.AnchorFactor(LoadUnaligned<float>(code + layout_.code_bytes));
  for (size_t j = 0; j < dimension(); ++j) row[j] += factor * anchor[j];
}

size_t TableQuantizer::PackedSize(size_t count) const {
  return blocked() ? layout_.Size(count) : Quantizer::PackedSize(count);
}

void TableQuantizer::Pack(const uint8_t* codes, size_t count, uint8_t* packed) const {
  if (!blocked()) return Quantizer::Pack(codes, count, packed);
  layout_.Pack(codes, code_size(), count, packed);
}

void TableQuantizer::Unpack(const uint8_t* packed, size_t count, uint8_t* codes) const {
  if (!blocked()) return Quantizer::Unpack(packed, count, codes);
  layout_.Unpack(packed, count, codes, code_size());
}

std::unique_ptr<Scorer> TableQuantizer::MakeScorer() const {
  return std::make_unique<TableScorer>(*this);
}

}  // namespace pilum
