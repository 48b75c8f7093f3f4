// The contract of Quantizer, for every registered kind and every number of bits that it takes.
#include "quantize/quantizer.h"

#include <gtest/gtest.h>

#include <numeric>

#include "cluster/panels.h"
#include "support/random_values.h"

namespace pilum {
namespace {

constexpr size_t kRows = 301;

struct Variant {
  const QuantizerKind* kind;
  QuantizerSpec spec;
};

std::vector<Variant> AllVariants() {
  std::vector<Variant> variants;
  for (const QuantizerKind* kind : QuantizerKinds()) {
    for (const Geometry geometry : {Geometry::kL2, Geometry::kDot}) {
      for (int bits = 0; bits <= 9; ++bits) {
        QuantizerSpec spec = {.dimension = 37, .geometry = geometry};
        if (bits > 0) spec.num_bits = bits;
        if (kind->Resolve(spec).ok() && (bits > 0 || !spec.num_bits))
          variants.push_back({kind, spec});
      }
    }
  }
  return variants;
}

std::vector<float> Train(const QuantizerKind& kind, const QuantizerSpec& spec,
                         const TrainingSet& set) {
  std::vector<float> state;
  for (size_t part = 0; part < kind.Needs(spec).num_parts; ++part) {
    const std::vector<float> trained = kind.TrainPart(spec, part, set);
    state.insert(state.end(), trained.begin(), trained.end());
  }
  return state;
}

class QuantizerTest : public ::testing::TestWithParam<Variant> {
 protected:
  void SetUp() override {
    const std::vector<const float*> anchors(kRows, points_[0]);
    const std::vector<const float*> rows = rows_.rows();
    const std::vector<float> state = Train(*GetParam().kind, spec_, {rows, anchors});
    ASSERT_EQ(state.size(), GetParam().kind->Needs(spec_).state_size);
    quantizer_ = GetParam().kind->Make(spec_, {points_[1], spec_.dimension}, state);
    codes_.resize(kRows * quantizer_->code_size());
    quantizer_->Encode(rows, anchors, codes_.data());
  }

  float DistanceTo(const float* row) const {
    return Distance(spec_.geometry, points_[2], row, spec_.dimension);
  }

  std::vector<float> ScoreAll(Scorer& scorer) const {
    std::vector<uint32_t> positions(kRows);
    std::iota(positions.begin(), positions.end(), 0);
    std::vector<float> estimates(kRows);
    scorer.SetQuery(points_[2]);
    scorer.Score({codes_.data(), kRows, DistanceTo(points_[0])}, positions, estimates.data());
    return estimates;
  }

  const QuantizerSpec& spec_ = GetParam().spec;
  Random random_{1};
  Matrix rows_ = testing::RandomMatrix(random_, kRows, spec_.dimension);
  Matrix points_ = testing::RandomMatrix(random_, 3, spec_.dimension);  // anchor, origin, query
  std::unique_ptr<Quantizer> quantizer_;
  Buffer<uint8_t> codes_;
};

TEST_P(QuantizerTest, ACodeDependsOnlyOnItsRow) {
  Buffer<uint8_t> code(quantizer_->code_size());
  for (const size_t i : {size_t{0}, size_t{45}, kRows - 1}) {
    quantizer_->Encode(Rows(rows_.rows()).subspan(i, 1), Rows(points_.rows()).first(1),
                       code.data());
    EXPECT_TRUE(std::equal(code.begin(), code.end(), &codes_[i * code.size()]));
  }
}

TEST_P(QuantizerTest, DecodesNearTheRowAndEstimatesItsDistance) {
  const std::vector<float> estimates = ScoreAll(*quantizer_->MakeScorer());
  std::vector<float> decoded(spec_.dimension);
  double residuals = 0;
  double errors = 0;
  double estimate_errors = 0;
  for (size_t i = 0; i < kRows; ++i) {
    quantizer_->Decode(&codes_[i * quantizer_->code_size()], points_[0], decoded.data());
    residuals += kernels().l2(rows_[i], points_[0], spec_.dimension) / kRows;
    errors += kernels().l2(rows_[i], decoded.data(), spec_.dimension) / kRows;
    estimate_errors += std::pow(estimates[i] - DistanceTo(rows_[i]), 2) / kRows;
  }
  const bool bit_per_dimension = GetParam().kind->name() == "RQ" || GetParam().kind->name() == "SQ";
  EXPECT_LT(errors, residuals * (bit_per_dimension ? 1.6 * std::pow(0.36, *spec_.num_bits) : 0.1));
  // The error meets a vector with values of about unit size, and counts twice under kL2.
  EXPECT_LT(estimate_errors, 4 * errors + errors * errors + 1e-5);
}

TEST_P(QuantizerTest, PacksWithoutLossAndScansOnlyAllowedRows) {
  Buffer<uint8_t> packed(quantizer_->PackedSize(kRows));
  quantizer_->Pack(codes_.data(), kRows, packed.data());
  Buffer<uint8_t> unpacked(codes_.size());
  quantizer_->Unpack(packed.data(), kRows, unpacked.data());
  EXPECT_TRUE(unpacked == codes_);

  const std::unique_ptr<Scorer> scorer = quantizer_->MakeScorer();
  const std::vector<float> estimates = ScoreAll(*scorer);
  std::vector<uint32_t> mask(CeilDiv(kRows, 32), 0x55555555);
  mask[3] = 0;
  Candidates best;
  best.Reset(kRows);
  scorer->Scan({packed.data(), kRows, DistanceTo(points_[0])}, mask.data(), best);
  scorer->FinishScans(best);
  EXPECT_EQ(best.Finish().size(), CeilDiv(kRows, 2) - 16);
  for (const Candidates::Key key : best.Finish()) {
    ASSERT_TRUE(Allows(mask.data(), Candidates::OrdinalOf(key)));
    EXPECT_NEAR(Candidates::EstimateOf(key), estimates[Candidates::OrdinalOf(key)], 0.4);
  }
}

INSTANTIATE_TEST_SUITE_P(Kinds, QuantizerTest, ::testing::ValuesIn(AllVariants()),
                         [](const auto& tested) {
                           const QuantizerSpec& spec = tested.param.spec;
                           return Concat(tested.param.kind->name(), spec.num_bits.value_or(0),
                                         spec.geometry == Geometry::kL2 ? "L2" : "Dot");
                         });

TEST(Codebooks, StayNearThePreviousStateWhateverTheSeed) {
  Random random(1);
  const Matrix points = testing::RandomMatrix(random, 2000, 16);
  const std::vector<const float*> rows = points.rows();
  const std::vector<const float*> anchors(rows.size(), points[0]);
  for (const QuantizerKind* kind : {FindQuantizerKind("PQ"), FindQuantizerKind("RVQ")}) {
    QuantizerSpec spec = {.dimension = points.dimension(), .geometry = Geometry::kL2};
    ASSERT_TRUE(kind->Resolve(spec).ok());
    const std::vector<float> previous = Train(*kind, spec, {rows, anchors});
    ++spec.seed;
    const std::vector<float> cold = Train(*kind, spec, {rows, anchors});
    const std::vector<float> warm = Train(*kind, spec, {rows, anchors, previous});
    EXPECT_LT(kernels().l2(warm.data(), previous.data(), previous.size()),
              0.1 * kernels().l2(cold.data(), previous.data(), previous.size()))
        << kind->name();
  }
}

TEST(Candidates, KeepsTheLowestEstimatesAndBreaksTiesByOrdinal) {
  Random random(1);
  for (const size_t limit : {1, 2, 10, 333, 5000}) {
    std::vector<std::pair<float, uint32_t>> expected;
    Candidates best;
    best.Reset(limit);
    for (uint32_t i = 0; i < 3000; ++i) {
      expected.emplace_back(static_cast<float>(random.Below(200)) - 100.5F, i);
      if (expected.back().first < best.threshold()) best.Add(i, expected.back().first);
    }
    std::sort(expected.begin(), expected.end());
    expected.resize(std::min(limit, expected.size()));
    std::vector<std::pair<float, uint32_t>> kept;
    for (const Candidates::Key key : best.Finish()) {
      kept.emplace_back(Candidates::EstimateOf(key), Candidates::OrdinalOf(key));
    }
    std::sort(kept.begin(), kept.end());
    EXPECT_EQ(kept, expected);
  }
}

}  // namespace
}  // namespace pilum
