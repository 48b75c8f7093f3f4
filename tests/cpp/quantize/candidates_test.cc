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

// Runs of odd lengths, through the window for as long as there is one.
std::vector<Candidates::Key> KeysThroughWindow(std::span<const float> estimates, Candidates& best) {
  for (uint32_t first = 0; first < estimates.size(); first += 27) {
    const auto block = estimates.subspan(first, std::min<size_t>(27, estimates.size() - first));
    float* window = best.Window(first, block.size());
    if (window != nullptr) std::copy(block.begin(), block.end(), window);
    for (uint32_t i = 0; window == nullptr && i < block.size(); ++i) {
      if (block[i] < best.threshold()) best.Add(first + i, block[i]);
    }
  }
  return KeysAfterOffering({}, best);
}

TEST(Candidates, TheWindowKeepsWhatAddingOneByOneKeeps) {
  Random random(0);
  for (int trial = 0; trial < 400; ++trial) {
    std::vector<float> estimates(1 + random.Below(trial % 2 == 0 ? 200 : 9000));
    const double levels = trial % 3 == 0 ? 7 : 1e6;  // few levels make ties
    const double hidden = trial % 5 == 0 ? 0.95 : 0.05;
    for (float& estimate : estimates) {
      estimate = random.Unit() < hidden
                     ? INFINITY
                     : static_cast<float>(std::floor(levels * (random.Unit() - 0.5)));
    }
    if (trial % 7 == 0) estimates[0] = -3e38F;
    if (trial % 11 == 0) estimates.back() = NAN;
    const size_t limit = 1 + random.Below(150);
    Candidates plain;
    Candidates windowed;
    plain.Reset(limit);
    windowed.Reset(limit);
    ASSERT_EQ(KeysThroughWindow(estimates, windowed), KeysAfterOffering(estimates, plain)) << trial;
  }
}

TEST(Candidates, AHeapInTheWindowLeavesTheOthersTheirPlaces) {
  Random random(0);
  std::vector<float> estimates(1000, 0.9F);
  for (size_t i = 0; i < estimates.size(); i += 4)
    estimates[i] = static_cast<float>(1 + random.Unit());
  Candidates best;
  best.Reset(12, true);
  const std::vector<Candidates::Key> keys = KeysThroughWindow(estimates, best);
  EXPECT_EQ(best.set_aside().size(), 12);
  std::erase(estimates, 0.9F);
  std::sort(estimates.begin(), estimates.end());
  ASSERT_EQ(keys.size(), 12);
  for (size_t i = 0; i < keys.size(); ++i) EXPECT_EQ(Candidates::EstimateOf(keys[i]), estimates[i]);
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
