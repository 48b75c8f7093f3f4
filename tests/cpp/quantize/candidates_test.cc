#include "quantize/candidates.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/hash.h"

namespace pilum::testing {
namespace {

std::vector<Candidates::Key> KeysAfterOffering(std::span<const float> estimates, Candidates& best) {
  for (uint32_t i = 0; i < estimates.size(); ++i) {
    if (estimates[i] < best.threshold()) best.Add(i, estimates[i]);
  }
  const std::span<Candidates::Key> keys = best.Finish();
  std::sort(keys.begin(), keys.end());
  return {keys.begin(), keys.end()};
}

TEST(Candidates, AHeapLeavesTheOthersTheirPlacesWhereverItBegins) {
  constexpr size_t kLimit = 12;
  for (size_t before = 0; before < 100; ++before) {
    Random random(before);
    std::vector<float> others(before + 50);
    for (float& estimate : others) estimate = static_cast<float>(1 + random.Unit());
    others[0] = 0.5F;
    std::vector<float> estimates = others;
    estimates.insert(estimates.begin() + static_cast<ptrdiff_t>(before), 500, 0.9F);
    Candidates best;
    best.Reset(kLimit, true);
    const std::vector<Candidates::Key> keys = KeysAfterOffering(estimates, best);
    std::sort(others.begin(), others.end());
    ASSERT_GE(keys.size(), kLimit - 1);  // its first entry alone does not show as a heap
    ASSERT_EQ(best.set_aside().size(), kLimit);
    for (size_t i = 0; i < kLimit; ++i) {
      EXPECT_TRUE(i + 1 == kLimit || Candidates::EstimateOf(keys[i]) == others[i]) << before;
      EXPECT_EQ(Candidates::OrdinalOf(best.set_aside()[i]), before + i);
    }
  }
}

TEST(Candidates, AFewCopiesCompeteLikeAnyEntries) {
  Random random(0);
  std::vector<float> estimates;
  while (estimates.size() < 3000) estimates.resize(estimates.size() + 5, random.Unit());
  Candidates plain;
  Candidates wary;
  plain.Reset(22);
  wary.Reset(22, true);
  EXPECT_EQ(KeysAfterOffering(estimates, wary), KeysAfterOffering(estimates, plain));
  EXPECT_TRUE(wary.set_aside().empty());
}

}  // namespace
}  // namespace pilum::testing
