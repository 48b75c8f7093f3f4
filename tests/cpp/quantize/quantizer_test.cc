// The contract of Quantizer, for every registered kind and every number of bits that it takes.
#include "quantize/quantizer.h"

#include <gtest/gtest.h>

#include <array>
#include <numeric>
#include <tuple>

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

  // A scan of RQ with more bits begins with the signs alone.
  if (quantizer_->scan_size() < quantizer_->code_size()) return;
  std::vector<float> first(RoundUp(kRows, 32));
  scorer->Estimate({packed.data(), kRows, DistanceTo(points_[0])}, first.data());
  for (size_t i = 0; i < kRows; ++i) EXPECT_NEAR(first[i], estimates[i], 0.4);
}

INSTANTIATE_TEST_SUITE_P(Kinds, QuantizerTest, ::testing::ValuesIn(AllVariants()),
                         [](const auto& tested) {
                           const QuantizerSpec& spec = tested.param.spec;
                           return Concat(tested.param.kind->name(), spec.num_bits.value_or(0),
                                         spec.geometry == Geometry::kL2 ? "L2" : "Dot");
                         });

// Rows, an anchor and a query that share a direction, and a quantizer of them under kDot.
class DotRowTermsTest : public ::testing::TestWithParam<std::tuple<const char*, int>> {
 protected:
  static constexpr size_t kDimension = 64;

  // The deviation of the estimates' errors, in the row layout and then in the packed one. An error
  // that all rows share changes no rank.
  static std::array<double, 2> Errors(float offset, float anchor_length, bool dot_row_terms) {
    Random random(1);
    Matrix points = testing::RandomMatrix(random, kRows + 1, kDimension);
    for (size_t i = 0; i < points.size(); ++i) {
      for (size_t j = 0; j < kDimension; ++j) points[i][j] += offset;
    }
    std::vector<const float*> rows = points.rows();
    const float* query = rows.back();
    rows.pop_back();
    const std::vector<float> anchor(kDimension, anchor_length);
    const std::vector<const float*> anchors(kRows, anchor.data());

    const QuantizerKind& kind = *FindQuantizerKind(std::get<0>(GetParam()));
    QuantizerSpec spec = {.dimension = kDimension,
                          .geometry = Geometry::kDot,
                          .num_bits = std::get<1>(GetParam()),
                          .dot_row_terms = dot_row_terms};
    EXPECT_TRUE(kind.Resolve(spec).ok());
    const auto quantizer = kind.Make(spec, anchor, Train(kind, spec, {rows, anchors}));
    EXPECT_EQ(quantizer->has_dot_row_terms(), dot_row_terms);
    Buffer<uint8_t> codes(kRows * quantizer->code_size());
    quantizer->Encode(rows, anchors, codes.data());
    Buffer<uint8_t> packed(quantizer->PackedSize(kRows));
    quantizer->Pack(codes.data(), kRows, packed.data());

    const auto distance = [&](const float* row) {
      return Distance(Geometry::kDot, query, row, kDimension);
    };
    const auto scorer = quantizer->MakeScorer();
    scorer->SetQuery(query);
    Candidates best;
    best.Reset(kRows);
    scorer->Scan({packed.data(), kRows, distance(anchor.data())}, nullptr, best);
    scorer->FinishScans(best);
    EXPECT_EQ(best.Finish().size(), kRows);
    std::array<std::vector<double>, 2> errors;
    std::vector<float> decoded(kDimension);
    for (const Candidates::Key key : best.Finish()) {
      const uint32_t row = Candidates::OrdinalOf(key);
      float estimate = 0;
      scorer->Score({codes.data(), kRows, distance(anchor.data())}, {&row, 1}, &estimate);
      quantizer->Decode(&codes[row * quantizer->code_size()], anchor.data(), decoded.data());
      EXPECT_NEAR(estimate, distance(decoded.data()), 0.01 * (1 + offset));
      errors[0].push_back(estimate - distance(rows[row]));
      errors[1].push_back(Candidates::EstimateOf(key) - distance(rows[row]));
    }
    return {Deviation(errors[0]), Deviation(errors[1])};
  }

  static double Deviation(const std::vector<double>& values) {
    const auto count = static_cast<double>(values.size());
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
    double squares = 0;
    for (const double value : values) squares += (value - mean) * (value - mean);
    return std::sqrt(squares / count);
  }
};

TEST_P(DotRowTermsTest, ErrorsDoNotGrowWithWhatAllVectorsShare) {
  const double centred = Errors(0, 0, true)[0];
  for (const float offset : {3.0F, 30.0F}) {
    for (const double error : Errors(offset, offset, true))
      EXPECT_LT(error, 1.3 * centred) << offset;
    EXPECT_GT(Errors(offset, offset, false)[0], 2 * centred) << offset;
  }
}

TEST_P(DotRowTermsTest, AVeryShortAnchorIsNotLengthened) {
  for (const float length : {0.0F, 1e-30F, 1e-3F}) {
    EXPECT_EQ(Errors(0, length, true)[0], Errors(0, length, false)[0]) << length;
  }
}

INSTANTIATE_TEST_SUITE_P(Kinds, DotRowTermsTest,
                         ::testing::Values(std::tuple("RQ", 1), std::tuple("RQ", 3),
                                           std::tuple("PQ", 4), std::tuple("RVQ", 4)));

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
