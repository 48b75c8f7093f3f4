// The choice of effort, on made-up calibrations.
#include "search/effort.h"

#include <gtest/gtest.h>

#include "support/made_up_needs.h"

namespace pilum::testing {
namespace {

class ChoosingEffort : public ::testing::Test {
 protected:
  static EffortCurve Curve(double scale) {
    return EffortCurve::Fit(ParetoNeeds(512, 100, 1, scale));
  }

  Effort For(const SearchOptions& options) const {
    return ChooseEffort(calibration_, shape_, options, options.k);
  }

  // The share of the neighbours that the made-up index would miss.
  static double MissOf(const Effort& effort) {
    return 1 / effort.reach + 0.5 / static_cast<double>(effort.depth);
  }

  Calibration calibration_ = {.probes = Curve(1), .depth = Curve(0.5), .num_entries = 1'000'000};
  IndexShape shape_ = {.entries = 1e6, .partitions = 3000, .scan_bytes = 48, .vector_bytes = 512};
};

TEST_F(ChoosingEffort, MeetsTheTargetWithoutMuchToSpare) {
  for (const double recall : {0.8, 0.9, 0.95}) {
    const double miss = MissOf(For({.recall = recall}));
    EXPECT_LT(miss, 1 - recall + 0.007);
    EXPECT_GT(miss, 0.7 * (1 - recall));
  }
  EXPECT_EQ(For({}).reach, For({.recall = 0.95}).reach);
}

TEST_F(ChoosingEffort, ReranksLessWhereVectorsAreLong) {
  const Effort of_short = For({});
  shape_.vector_bytes = 16384;
  EXPECT_LT(For({}).depth, of_short.depth);
  EXPECT_GT(For({}).reach, of_short.reach);
}

TEST_F(ChoosingEffort, TakesGivenEffortAsItIs) {
  const Effort effort = For({.nprobes = 7, .refine_factor = 3});
  EXPECT_EQ(effort.reach, 7);
  EXPECT_EQ(effort.depth, 30);
  EXPECT_FALSE(effort.weigh_probes || effort.stretched || effort.sets_heaps_aside);
  EXPECT_EQ(effort.caution, Caution::kNever);
  EXPECT_EQ(For({.nprobes = 1'000'000}).reach, 3000);
  EXPECT_EQ(For({.minimum_nprobes = 500}).reach, 500);
  EXPECT_EQ(For({.maximum_nprobes = 5}).max_probes, 5);
}

TEST_F(ChoosingEffort, MatchesTheDepthToGivenProbes) {
  EXPECT_LT(For({.nprobes = 5}).depth, For({.nprobes = 200}).depth);
  EXPECT_EQ(For({.recall = 0.9, .nprobes = 5}).depth, For({.recall = 0.9, .nprobes = 200}).depth);
}

TEST_F(ChoosingEffort, StretchesOnlyWhereThatWasCalibratedAndPays) {
  EXPECT_FALSE(For({}).stretched);
  calibration_.reach = Curve(3);
  EXPECT_TRUE(For({}).stretched);
  EXPECT_FALSE(For({.k = 101}).stretched);
  EXPECT_FALSE(For({.minimum_nprobes = 2}).stretched);
  shape_.share = 0.5;
  EXPECT_FALSE(For({}).stretched);
  shape_.share = 1;
  shape_.scan_bytes = 1;
  EXPECT_FALSE(For({}).stretched);
}

TEST_F(ChoosingEffort, KeepsTheDepthWithinABeam) {
  calibration_.beam = Curve(2);
  shape_.has_beam = true;
  shape_.partitions = 1;
  const Effort effort = For({});
  EXPECT_NEAR(static_cast<double>(effort.ef), 2 / 0.045, 10);
  EXPECT_EQ(effort.depth, effort.ef);
  EXPECT_EQ(For({.ef = 3}).ef, 10);
  EXPECT_EQ(CautiousEffort(effort, shape_).ef, 1'000'000);
}

TEST_F(ChoosingEffort, SearchesEverythingWithoutACalibration) {
  calibration_ = {};
  EXPECT_EQ(For({}).reach, 3000);
  EXPECT_EQ(For({}).depth, 1'000'000);
  EXPECT_EQ(CautiousEffort(For({}), shape_).depth, 1'000'000);
}

}  // namespace
}  // namespace pilum::testing
