#include "repair/balance_policy.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>
#include <string_view>
#include <vector>

#include "repair/repair_policy.h"

namespace pilum::testing {
namespace {

constexpr int64_t kKept = Rebalancing::kUntouched;

// Each entry has a loss of 1, and what came or went is like the rest.
PartitionHealth Settled(int64_t size, int64_t changes = 0) {
  return {.size = size, .changes = changes, .loss = static_cast<double>(size)};
}

PartitionHealth WithNew(int64_t old, int64_t added, double bias = 0) {
  PartitionHealth health = Settled(old + added, added);
  health.added = health.recent = added;
  health.recent_bias = std::max(bias, 1 / static_cast<double>(added));
  return health;
}

PartitionHealth OffCentre(PartitionHealth health, double share) {
  health.offset_loss = share * health.loss;
  return health;
}

std::vector<PartitionHealth> Among(std::vector<PartitionHealth> first, size_t count,
                                   const PartitionHealth& others = Settled(100)) {
  first.resize(count, others);
  return first;
}

// A fresh build would have partitions of 100 entries, unless their number is fixed.
Rebalancing Decide(const std::vector<PartitionHealth>& partitions,
                   CountRule rule = CountRule::kTargetSize, double gap = 1) {
  int64_t size = 0;
  for (const PartitionHealth& health : partitions) size += health.size;
  return ChooseRebalancing(
      {.partitions = partitions,
       .fresh_count = rule == CountRule::kFixed ? std::ssize(partitions) : (size + 50) / 100,
       .count_rule = rule,
       .gap = [gap](size_t, std::span<const int64_t>) { return gap; }});
}

int64_t CountAfter(const Rebalancing& plan) {
  return std::accumulate(plan.pieces.begin(), plan.pieces.end(), int64_t{0},
                         [](int64_t sum, int64_t pieces) { return sum + std::abs(pieces); });
}

TEST(RepairCostModel, FindsTheCheapestNumberOfPieces) {
  struct Case {
    double size;
    double surge;
    double headroom;
    int64_t pieces;
  };
  const Case cases[] = {{0, 0, 1, 1},   {141, 0, 1, 1},   {142, 0, 1, 2},   {244, 0, 1, 2},
                        {246, 0, 1, 3}, {5000, 0, 1, 50}, {100, 0.5, 1, 2}, {100, 0.5, 0, 1}};
  for (const Case& given : cases) {
    const CostModel model = {.target_size = 100, .average_loss = 1, .headroom = given.headroom};
    EXPECT_EQ(model.BestPieces(given.size, given.surge), given.pieces) << &given - cases;
  }
}

TEST(RepairCostModel, SeesASurgeOnlyBeyondTheUsualShareAndChance) {
  struct Case {
    int64_t added;
    double recent_share;
    double surge;
  };
  const Case cases[] = {{1, 0, 0}, {25, 0, 0.8}, {25, 0.04, 0.4}, {25, 0.2, 0}};
  for (const Case& given : cases) {
    const CostModel model = {.target_size = 100, .recent_share = given.recent_share};
    EXPECT_NEAR(model.Surge(WithNew(100, given.added)), given.surge, 1e-9) << &given - cases;
  }
}

TEST(RepairBalance, JudgesOnePartitionAmongSettledOnes) {
  struct Case {
    std::string_view name;
    PartitionHealth health;
    double gap;
    int64_t pieces;
  };
  const Case cases[] = {
      {"large since it was placed", Settled(400), 1, kKept},
      {"small since it was placed", Settled(5), 1, kKept},
      {"a few more of the same", WithNew(100, 3), 1, kKept},
      {"grown threefold", Settled(300, 200), 1, 3},
      {"a few deleted", Settled(90, 10), 1, kKept},
      {"mostly deleted", Settled(10, 90), 1, 0},
      {"mostly deleted, and far from all", Settled(10, 90), 100, kKept},
      {"emptied", Settled(0, 100), 100, 0},
      {"emptied, with none to join", Settled(0, 100), INFINITY, kKept},
      {"off-centre", OffCentre(Settled(100, 40), 0.2), 1, 1},
      {"off-centre by too few changes to pay", OffCentre(Settled(100, 5), 0.2), 1, kKept},
      {"a new cluster starts", WithNew(100, 16, 0.5), 1, 3},
      {"identical rows came", OffCentre(Settled(400, 300), 1), 1, 1},
      {"a heap that stayed whole gains a few", WithNew(5000, 20), 1, kKept}};
  for (const Case& given : cases) {
    const Rebalancing plan = Decide(Among({given.health}, 50), CountRule::kTargetSize, given.gap);
    EXPECT_EQ(plan.pieces[0], given.pieces) << given.name;
    EXPECT_EQ(plan.steps(), given.pieces == kKept ? 0 : 1) << given.name;
  }
}

TEST(RepairBalance, StepsWaitUntilTheyPayForARebalanceTogether) {
  const PartitionHealth small = Settled(10, 90);
  EXPECT_EQ(Decide(Among({small}, 1000)).joins(), 0);
  EXPECT_EQ(Decide(Among(std::vector(10, small), 1000)).joins(), 10);
}

TEST(RepairBalance, TheBudgetGoesToTheBestStepsFirst) {
  // The first earns 120 more than it takes, and each of the others takes 92 more than it earns.
  const Rebalancing plan =
      Decide(Among({OffCentre(Settled(120, 30), 0.9), OffCentre(Settled(100, 1), 0.3),
                    OffCentre(Settled(100, 1), 0.5), OffCentre(Settled(100, 1), 0.4), Settled(80)},
                   50));
  EXPECT_EQ(std::vector(plan.pieces.begin(), plan.pieces.begin() + 4),
            (std::vector<int64_t>{1, kKept, 1, kKept}));
  EXPECT_DOUBLE_EQ(plan.spare, 28);
}

TEST(RepairBalance, KeepsTheNumberOfPartitionsNearAFreshBuilds) {
  struct Case {
    std::string_view name;
    PartitionHealth each;
    CountRule rule;
    int64_t count;
  };
  const Case cases[] = {{"a tenth more", WithNew(100, 10), CountRule::kTargetSize, 100},
                        {"a third more", WithNew(100, 33), CountRule::kTargetSize, 133},
                        {"a third more, by default", WithNew(100, 33), CountRule::kDefault, 149},
                        {"tenfold", WithNew(100, 900), CountRule::kTargetSize, 1000},
                        {"tenfold, but fixed", WithNew(100, 900), CountRule::kFixed, 100},
                        {"a tenth fewer", Settled(90, 10), CountRule::kTargetSize, 100},
                        {"a fifth fewer", Settled(80, 20), CountRule::kTargetSize, 92},
                        {"half", Settled(50, 50), CountRule::kTargetSize, 50},
                        {"half, but fixed", Settled(50, 50), CountRule::kFixed, 100}};
  for (const Case& given : cases) {
    EXPECT_EQ(CountAfter(Decide(Among({}, 100, given.each), given.rule)), given.count)
        << given.name;
  }
}

TEST(RepairBalance, UnderAFixedCountJoinsPayForSplitsUnlessTheyCostMore) {
  const auto partitions = Among({Settled(400, 300), Settled(10), Settled(10)}, 50);
  const Rebalancing near = Decide(partitions, CountRule::kFixed);
  EXPECT_EQ(std::vector(near.pieces.begin(), near.pieces.begin() + 3),
            (std::vector<int64_t>{3, 0, 0}));
  EXPECT_EQ(Decide(partitions, CountRule::kFixed, 1000).steps(), 0);
}

TEST(RepairBalance, SeedsCentroidsWhereNewRowsScatter) {
  const auto scattered = Among(std::vector(10, WithNew(60, 16, 0.5)), 200);
  EXPECT_GT(Decide(scattered).seeded, 80);
  EXPECT_EQ(Decide(scattered, CountRule::kFixed).seeded, 0);
  EXPECT_EQ(Decide(Among({}, 200, WithNew(100, 50))).seeded, 0);
}

TEST(RepairBalance, AnyPlanKeepsToItsBudgetAndAFixedCount) {
  std::mt19937 random(1);
  int64_t steps = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<PartitionHealth> partitions;
    for (int p = 0; p < 60; ++p) {
      const PartitionHealth health = WithNew(static_cast<int64_t>(40 + random() % 110),
                                             static_cast<int64_t>(1 + random() % 20));
      partitions.push_back(OffCentre(health, static_cast<double>(random() % 30) / 100));
    }
    EXPECT_EQ(CountAfter(Decide(partitions, CountRule::kFixed)), 60);
    const Rebalancing plan = Decide(partitions);
    double rewritten = plan.spare;
    double earned = 0;
    for (size_t p = 0; p < partitions.size(); ++p) {
      if (plan.pieces[p] == kKept) continue;
      rewritten += static_cast<double>(partitions[p].size);
      earned += kRepairPolicy.rewrites_per_change * static_cast<double>(partitions[p].changes);
    }
    EXPECT_LE(rewritten, earned + 1e-6) << trial;
    steps += plan.steps();
  }
  EXPECT_GT(steps, 1000);
}

}  // namespace
}  // namespace pilum::testing
