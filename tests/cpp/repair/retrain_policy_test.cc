#include "repair/retrain_policy.h"

#include <gtest/gtest.h>

#include <string_view>

namespace pilum::testing {
namespace {

TrainingFacts Trained(double error, double later_error, double later_share) {
  return {.size = 9000,
          .trained_size = 5000,
          .trained_error = error,
          .later_error = later_error,
          .later_share = later_share};
}

TEST(RepairRetraining, GivesTheReasonThatIsDue) {
  struct Case {
    TrainingFacts facts;
    std::string_view reason;  // a part of it; empty if none is due
  };
  const Case cases[] = {
      {{.size = 9000, .trained_size = 5000, .loss_ratio = 1.1}, ""},
      {{.size = 9000, .trained_size = 5000, .loss_ratio = 1.11}, "drift threshold"},
      {{.size = 99, .least_to_train = 100, .provisional = true, .loss_ratio = 9}, ""},
      {{.size = 100, .least_to_train = 100, .provisional = true}, "enough rows"},
      {{.size = 355, .trained_size = 100}, ""},
      {{.size = 356, .trained_size = 100}, "enough rows"},
      {{.size = 99, .trained_size = 5000, .least_to_train = 100}, "too few rows"},
      {{.size = 16000, .trained_size = 1000}, ""},
      {{.size = 15999, .trained_size = 1000, .has_choices = true}, ""},
      {{.size = 16000, .trained_size = 1000, .has_choices = true}, "AUTO chose"},
      {Trained(0.2, 0.22, 1), ""},
      {Trained(0.2, 0.6, 0.01), ""},
      {Trained(0.2, 0.6, 0.1), "stale"},
      {Trained(0.0001, 0.005, 1), ""},
      {Trained(0.0001, 1, 0.0005), ""},
      {Trained(0.0001, 1, 0.005), "stale"}};
  for (const Case& given : cases) {
    const std::string reason = WhyRetrain(given.facts, 1.1).value_or("");
    EXPECT_EQ(reason.empty(), given.reason.empty()) << "case " << &given - cases;
    EXPECT_NE(reason.find(given.reason), std::string::npos) << "case " << &given - cases;
  }
}

}  // namespace
}  // namespace pilum::testing
