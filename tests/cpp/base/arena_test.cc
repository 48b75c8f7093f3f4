#include "base/arena.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/machine.h"
#include "base/matrix.h"
#include "support/status_macros.h"

namespace pilum {
namespace {

TEST(Arena, KeepsEveryCopyWholeAlignedAndReadableOneLinePast) {
  const std::vector<std::vector<size_t>> cases = {
      {1}, {63, 64, 65}, {kHugePage}, {kHugePage / 2, 1}, {kHugePage - 1, 3, kHugePage / 3}};
  for (const std::vector<size_t>& sizes : cases) {
    Arena arena;
    for (const size_t size : sizes) arena.Expect(size);
    std::vector<const uint8_t*> copies;
    for (const size_t size : sizes) {
      const std::vector<uint8_t> bytes(size, static_cast<uint8_t>(copies.size() + 1));
      ASSERT_OK_AND_ASSIGN(const uint8_t* copy, arena.Copy(bytes));
      copies.push_back(copy);
    }
    for (size_t i = 0; i < sizes.size(); ++i) {
      EXPECT_EQ(reinterpret_cast<uintptr_t>(copies[i]) % kCacheLine, 0U);
      EXPECT_EQ(std::count(copies[i], copies[i] + sizes[i], i + 1), sizes[i]);
    }
    EXPECT_EQ(copies.back()[sizes.back() + kCacheLine - 1], 0);
    EXPECT_TRUE(arena.Copy(std::vector<uint8_t>(1)).status().IsCapacityError());
  }
}

}  // namespace
}  // namespace pilum
