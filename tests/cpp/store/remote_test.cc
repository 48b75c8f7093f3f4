#include <gtest/gtest.h>

#include <random>

#include "store/merged_read.h"
#include "store/range_cache.h"
#include "support/faulty_store.h"
#include "support/status_macros.h"
#include "support/temp_store.h"

namespace pilum {
namespace {

TEST(RangeCache, FindsTheRightBytesAndStaysWithinItsBudget) {
  constexpr int64_t kFileBytes = 100'000;
  constexpr int64_t kCapacity = 20'000;
  const std::shared_ptr<uint8_t> file = AllocateAligned(kFileBytes);
  std::mt19937 random(1);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  int64_t held = 0;
  int hits = 0;
  RangeCache cache(kCapacity);
  for (int i = 0; i < 5000; ++i) {
    const ByteRange range = {below(kFileBytes - 4000), 1 + below(4000)};
    const auto tier = below(2) == 0 ? RangeCache::kRows : RangeCache::kIndex;
    held += range.size;
    cache.Insert("a", range,
                 {file.get() + range.offset, [&held, range](auto*) { held -= range.size; }}, tier);
    ASSERT_LE(held, kCapacity);
    ASSERT_TRUE(tier == RangeCache::kRows || cache.Find("a", range) != nullptr);
    ASSERT_EQ(cache.Find("b", range), nullptr);
    const ByteRange other = {below(kFileBytes), 1 + below(100)};
    if (const auto bytes = cache.Find("a", other)) {
      ASSERT_EQ(bytes.get(), file.get() + other.offset);
      ++hits;
    }
  }
  EXPECT_GT(hits, 100);
}

TEST(ReadMerged, FillsOverlappingReadsAndSkipsWideGaps) {
  testing::FaultyStore store(testing::TempStore(), /*can_map=*/false);
  ASSERT_OK(store.Replace("a", "abcdefghijklmnopqrstuvwxyz", Durability::kUnsynced));
  ASSERT_OK(store.Replace("b", "0123456789", Durability::kUnsynced));
  std::string out(12, ' ');
  const std::span bytes(reinterpret_cast<uint8_t*>(out.data()), out.size());
  ASSERT_OK(ReadMerged(store,
                       {{"a", 24, bytes.subspan(0, 2)},
                        {"b", 1, bytes.subspan(2, 2)},
                        {"a", 0, bytes.subspan(4, 5)},
                        {"a", 1, bytes.subspan(9, 1)},
                        {"a", 7, bytes.subspan(10, 2)}},
                       /*max_gap=*/2));
  EXPECT_EQ(out, "yz12abcdebhi");
  EXPECT_EQ(store.round_trips(), 1);
  EXPECT_EQ(store.bytes_read(), 9 + 2 + 2);
}

}  // namespace
}  // namespace pilum
