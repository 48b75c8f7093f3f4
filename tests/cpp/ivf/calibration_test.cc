// The effort curves and the evidence of audits, on made-up needs.
#include "ivf/calibration.h"

#include <gtest/gtest.h>

#include <cmath>

#include "ivf/copies.h"
#include "support/made_up_needs.h"

namespace pilum::testing {
namespace {

TEST(EffortCurve, AsksForALittleMoreThanTheNeedsTake) {
  const EffortCurve curve = EffortCurve::Fit(ParetoNeeds(512, 100, 1));
  for (const int64_t k : {1, 3, 10, 100}) {
    for (const double miss : {0.2, 0.05}) {
      EXPECT_GT(curve.EffortFor(k, miss), 0.9 / miss) << k;
      EXPECT_LT(curve.EffortFor(k, miss), 1.6 / miss) << k;
    }
  }
}

TEST(EffortCurve, MissAtUndoesEffortFor) {
  const EffortCurve curve = EffortCurve::Fit(ParetoNeeds(512, 100, 1));
  for (const double miss : {0.3, 0.05, 0.002}) {
    EXPECT_NEAR(curve.MissAt(10, curve.EffortFor(10, miss)) / miss, 1.1, 0.11);
  }
}

TEST(EffortCurve, GrowsBeyondWhatWasMeasured) {
  const EffortCurve curve = EffortCurve::Fit(ParetoNeeds(64, 100, 1));
  EXPECT_GE(curve.EffortFor(10'000, 0.05), 9.99 * curve.EffortFor(100, 0.05));
  EXPECT_GT(curve.EffortFor(10, 0.0003), curve.EffortFor(10, 0.002));
}

TEST(EffortCurve, CountsNeighboursThatAreMissedTogetherAsOne) {
  const auto alone = ParetoNeeds(512, 1, 1);
  auto copied = alone;
  for (std::vector<float>& query : copied) query.resize(10, query[0]);
  EXPECT_NEAR(EffortCurve::Fit(copied).EffortFor(10, 0.1),
              EffortCurve::Fit(alone).EffortFor(1, 0.1), 0.01);
}

TEST(EffortCurve, KnowsNothingWithoutNeeds) {
  EXPECT_EQ(EffortCurve::Fit({}).EffortFor(10, 0.05), INFINITY);
}

TEST(MissCurve, SumsTheSharesThatEachEffortMisses) {
  MissCurve curve;
  curve.Add(std::vector<float>{1, 1, 2, 8});
  curve.Add(std::vector<float>{4});
  EXPECT_EQ(curve.Missed(MissCurve::StepFor(1)), 1.5);
  EXPECT_EQ(curve.MissedSquared(MissCurve::StepFor(1)), 1.25);
  EXPECT_EQ(MissCurve::EffortAt(curve.FirstStepMissing(0.25)), 4);
  EXPECT_EQ(MissCurve::EffortAt(curve.FirstStepMissing(0)), 8);
}

TEST(Evidence, ReadsWhatItWroteAndRefusesLess) {
  Evidence evidence;
  for (const auto& needs : ParetoNeeds(40, 10, 1)) {
    evidence.Add(needs, {}, needs);
    evidence.baselines[kKthDistance].Add(needs[0]);
  }
  std::vector<float> values;
  evidence.AppendTo(values);
  std::span<const float> left = values;
  Evidence read;
  ASSERT_TRUE(read.ReadFrom(left));
  EXPECT_TRUE(left.empty());
  EXPECT_EQ(read.audits, 40);
  EXPECT_EQ(read.depth.FirstStepMissing(2), evidence.depth.FirstStepMissing(2));
  EXPECT_NEAR(read.baselines[kKthDistance].Score(5), evidence.baselines[kKthDistance].Score(5),
              1e-5);
  for (size_t size = 0; size < values.size(); ++size) {
    left = std::span(values).first(size);
    EXPECT_FALSE(Evidence().ReadFrom(left));
  }
}

TEST(CountCopies, GoesByTheGapToTheNextRow) {
  const auto count = [](size_t copies, float distance) {
    std::vector<float> distances(copies, distance);
    distances.insert(distances.end(), {1, 1.1F, 1.2F});
    return CountCopies(distances);
  };
  EXPECT_EQ(count(0, 0), 0);
  EXPECT_EQ(count(500, 0), 500);
  EXPECT_EQ(count(9, 0.2F), 9);
  EXPECT_EQ(count(9, 0.3F), 0);
  EXPECT_EQ(count(100, 0.2F), 0);  // a cluster
  EXPECT_EQ(count(100, 0.005F), 100);
  EXPECT_EQ(count(5000, 0.005F), 0);
}

}  // namespace
}  // namespace pilum::testing
