// The gauge, on made-up streams of queries.
#include "search/gauge.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "support/made_up_needs.h"

namespace pilum::testing {
namespace {

// A reach of x misses `hardness` / x of its queries' neighbours.
struct Stream {
  double hardness = 1;
  double signal = 0;      // the mean; its deviation is 0.29
  bool clumped = false;   // all of a query's neighbours have one need
  double audit_cost = 8;  // times that of another query
};

struct Outcome {
  double recall = 0;
  int audits = 0;
  int restarts = 0;
};

class Gauging {
 public:
  explicit Gauging(uint64_t seed, size_t k = 10, double miss = 0.05)
      : k_(k), random_(seed), gauge_({k, miss, {.entries = 1e9, .partitions = 1e5}}, {}) {}

  Outcome Ask(const Stream& stream, int queries) {
    Outcome outcome;
    for (int i = 0; i < queries; ++i) {
      const Gauge::Turn turn = gauge_.Next(1);
      Observation observation = {.cost = turn.audits > 0 ? stream.audit_cost : 1};
      observation.signals[kKthDistance] = static_cast<float>(stream.signal + random_.Unit());
      observation.signals[kCentroidDistance] = static_cast<float>(random_.Unit());
      if (turn.audits > 0) {
        observation.reach = ParetoNeeds(1, k_, random_.Next(), stream.hardness)[0];
        if (stream.clumped) observation.reach.assign(k_, float{observation.reach[0]});
        observation.depth.assign(k_, 1);
        ++outcome.audits;
      }
      const double reach = turn.audits > 0 ? INFINITY : turn.effort.value_or(LearnedEffort()).reach;
      outcome.recall += std::max(1 - stream.hardness / reach, 0.0) / queries;
      outcome.restarts += static_cast<int>(gauge_.Record({&observation, 1}));
    }
    return outcome;
  }

 private:
  size_t k_;
  Random random_;
  Gauge gauge_;
};

TEST(Gauge, MeetsItsTargetFromTheStartAndComesDownToIt) {
  for (const bool clumped : {false, true}) {
    for (const double miss : {0.1, 0.05, 0.01}) {
      Gauging gauging(4, 10, miss);
      EXPECT_GT(gauging.Ask({.clumped = clumped}, 3000).recall, 1 - miss);
      const Outcome settled = gauging.Ask({.clumped = clumped}, 2000);
      EXPECT_GT(settled.recall, 1 - miss - 0.005);
      EXPECT_LT(settled.recall, 1 - miss / 4);
      EXPECT_LE(settled.audits, 20);
    }
  }
}

TEST(Gauge, AuditsEveryQueryWhileTheEvidenceCannotShowTheTarget) {
  EXPECT_EQ(Gauging(1).Ask({}, 32).audits, 32);
  EXPECT_EQ(Gauging(1, 1, 0.001).Ask({}, 1000).audits, 1000);
}

TEST(Gauge, KeepsDearAuditsWithinItsBudget) {
  Gauging gauging(4);
  const Stream dear = {.audit_cost = 50};
  gauging.Ask(dear, 5000);
  const Outcome settled = gauging.Ask(dear, 30'000);
  EXPECT_EQ(settled.restarts, 0);
  EXPECT_GT(settled.audits, 0);
  EXPECT_LT(settled.audits * dear.audit_cost, 0.05 * 30'000);
}

TEST(Gauge, StartsAgainWhenASignalMovesEitherWay) {
  for (const double shift : {-0.3, 0.3}) {
    Gauging gauging(2);
    EXPECT_EQ(gauging.Ask({}, 2000).restarts, 0);
    const Outcome after = gauging.Ask({.hardness = 4, .signal = shift}, 1000);
    EXPECT_EQ(after.restarts, 1);
    EXPECT_GT(after.recall, 0.95);
  }
}

TEST(Gauge, StartsAgainWhenOnlyTheAuditsShowAChange) {
  Gauging gauging(3);
  gauging.Ask({}, 2000);
  EXPECT_EQ(gauging.Ask({.hardness = 6}, 4000).restarts, 1);
  EXPECT_GT(gauging.Ask({.hardness = 6}, 1000).recall, 0.945);
}

TEST(Gauge, TakesTheEffortForTheRowsOnlyWhereAuditsBearItOut) {
  Evidence evidence;
  for (const auto& needs : ParetoNeeds(256, 10, 1)) evidence.Add(needs, {}, std::vector(10, 1.0F));
  const auto reach_beside = [&](double for_rows) {
    const Goal goal = {
        .k = 10, .miss = 0.05, .shape = {.partitions = 1000}, .for_rows = {{for_rows}}};
    return ChooseLearnedEffort(evidence, goal).value_or(LearnedEffort()).reach;
  };
  EXPECT_NEAR(reach_beside(22), 22.5, 0.5);
  EXPECT_GT(reach_beside(17), 23.5);
  EXPECT_EQ(reach_beside(100), reach_beside(17));
}

TEST(Gauge, GivesABatchTheAuditsOfAStream) {
  Evidence evidence;
  for (const auto& needs : ParetoNeeds(300, 10, 1)) evidence.Add(needs, {}, needs);
  const Goal goal = {10, 0.05, {}};
  EXPECT_EQ(Gauge(goal, {}).Next(1000).audits, 32);
  EXPECT_FALSE(Gauge(goal, {}).Next(1000).effort);
  EXPECT_EQ(Gauge(goal, evidence).Next(50).audits, 0);
  EXPECT_NEAR(static_cast<double>(Gauge(goal, evidence).Next(20'000).audits),
              20'000 / kGaugePolicy.settled_interval, 10);
}

}  // namespace
}  // namespace pilum::testing
