#include "kernels/crc32c.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace pilum {
namespace {

TEST(Crc32c, GivesTheStandardCheckValue) {
  const std::vector<uint8_t> digits = {'1', '2', '3', '4', '5', '6', '7', '8', '9'};
  EXPECT_EQ(Crc32c(digits), 0xe3069283);
  EXPECT_EQ(Crc32cPortable(digits), 0xe3069283);
  EXPECT_EQ(Crc32c({}), 0U);
}

TEST(Crc32c, MatchesThePortableFormHoweverItIsSplit) {
  std::mt19937 random(1);
  std::vector<uint8_t> bytes(20000);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
  for (int round = 0; round < 300; ++round) {
    const auto all = std::span(bytes).subspan(random() % 64, 1 + random() % 19000);
    const size_t cut = random() % all.size();
    ASSERT_EQ(Crc32c(all.subspan(cut), Crc32c(all.first(cut))), Crc32cPortable(all));
  }
}

}  // namespace
}  // namespace pilum
