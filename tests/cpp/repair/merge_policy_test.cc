#include "repair/merge_policy.h"

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "repair/repair_policy.h"

namespace pilum::testing {
namespace {

constexpr int64_t kNoMerge = Merges::kNone;

// Of a byte an entry, in a file of which it takes the share `in_use`.
Run RunOf(int64_t segment, int64_t count, int64_t deleted = 0, double in_use = 1) {
  const FileRef file = {.path = std::to_string(segment),
                        .size = static_cast<int64_t>(static_cast<double>(count) / in_use)};
  return {.segment = segment,
          .file = std::make_shared<const FileRef>(file),
          .range = {0, count},
          .count = count,
          .moments = {.count = count - deleted}};
}

PartitionTable TableOf(const std::vector<std::vector<Run>>& partitions) {
  PartitionTable table;
  for (const std::vector<Run>& runs : partitions) table.partitions.push_back({.runs = runs});
  return table;
}

TEST(RepairMerges, KeepsAPartitionAtAMainRunAndASmallDelta) {
  struct Case {
    std::vector<pilum::Run> runs;
    int64_t added;
    std::optional<int64_t> num_segments;
    int64_t first_merged;
  };
  const Case cases[] = {{{}, 5, {}, kNoMerge},
                        {{RunOf(0, 100)}, 50, {}, kNoMerge},
                        {{RunOf(0, 100), RunOf(1, 10)}, 0, {}, kNoMerge},
                        {{RunOf(0, 100), RunOf(1, 10)}, 1, {}, 1},
                        {{RunOf(0, 100), RunOf(1, 10)}, 10, {}, 0},
                        {{RunOf(0, 100), RunOf(1, 5), RunOf(2, 5)}, 0, {}, 1},
                        {{RunOf(0, 100, 17)}, 0, {}, kNoMerge},
                        {{RunOf(0, 100, 18)}, 0, {}, 0},
                        {{RunOf(0, 100, 10), RunOf(1, 10)}, 0, {}, 0},
                        {{RunOf(0, 100, 50), RunOf(1, 50)}, 1, 0, kNoMerge},
                        {{RunOf(0, 100), RunOf(3, 1), RunOf(7, 1)}, 0, 2, 3},
                        {{RunOf(0, 100), RunOf(3, 1), RunOf(7, 1)}, 0, 9, 0}};
  for (const Case& given : cases) {
    const Merges merges =
        ChooseMerges(TableOf({given.runs}), {&given.added, 1}, given.num_segments);
    EXPECT_EQ(merges.first_segment[0], given.first_merged) << "case " << &given - cases;
  }
}

TEST(RepairMerges, GivesUpTheLeastUsedFilesWhileMostBytesAreDead) {
  struct Case {
    int64_t entries;
    std::pair<double, double> in_use;
    std::vector<int64_t> first_merged;
  };
  const Case cases[] = {{1000, {0.4, 1}, {kNoMerge, kNoMerge}},
                        {1000, {0.6, 0.2}, {kNoMerge, 1}},
                        {1000, {0.3, 0.2}, {0, 1}},
                        {10, {0.3, 0.2}, {kNoMerge, kNoMerge}}};
  for (const Case& given : cases) {
    const PartitionTable table = TableOf({{RunOf(0, given.entries, 0, given.in_use.first)},
                                          {RunOf(1, given.entries, 0, given.in_use.second)}});
    EXPECT_EQ(ChooseMerges(table, std::vector<int64_t>(2), {}).first_segment, given.first_merged)
        << "case " << &given - cases;
  }
}

TEST(RepairMerges, EmptiesTheSmallestSegmentToMakeRoomForANewOne) {
  std::vector<std::vector<pilum::Run>> partitions;
  for (int64_t s = 0; s < kRepairPolicy.max_segments; ++s) {
    const std::vector<int64_t> added(partitions.size());
    EXPECT_EQ(ChooseMerges(TableOf(partitions), added, {}).num_runs, 0);
    partitions.push_back({RunOf(s, s == 7 ? 10 : 100)});
  }
  const Merges merges =
      ChooseMerges(TableOf(partitions), std::vector<int64_t>(partitions.size()), {});
  EXPECT_EQ(merges.num_runs, 1);
  EXPECT_EQ(merges.first_segment[7], 7);
}

}  // namespace
}  // namespace pilum::testing
