// Compaction's choices on made-up files.
#include "table/compaction_policy.h"

#include <gtest/gtest.h>

#include <cmath>

namespace pilum {
namespace {

using Spans = std::vector<FileSpan>;

FileHealth Sound(int64_t rows) { return {rows, 1000 * rows}; }
FileHealth Stale(int64_t rows) { return {rows, 1000 * rows, true}; }
FileHealth Apart(int64_t rows) { return {rows, 1000 * rows, false, true}; }

TEST(CompactionPolicy, JoinsFilesOfLikeSize) {
  const std::pair<std::vector<FileHealth>, Spans> cases[] = {
      {{}, {}},
      {{Sound(115'000), Sound(1)}, {}},
      {{Sound(115'000), Sound(1), Sound(1)}, {{1, 3}}},
      {{Sound(20), Sound(1)}, {{0, 2}}},  // too small to matter
      {{Sound(1000), Sound(600), Sound(400)}, {{0, 3}}},
      {{Sound(100), Sound(100), Sound(5000), Sound(100), Sound(100)}, {{0, 2}, {3, 5}}},
      {{Sound(1'000'000), Sound(1'000'000), Sound(600'000), Sound(1)}, {}},
      {{Stale(115'000), Sound(1)}, {{0, 2}}},
      {{Sound(115'000), Stale(10)}, {{1, 2}}},
      {{Stale(900'000), Stale(900'000)}, {{0, 1}, {1, 2}}},
      {{Sound(5000), Stale(0), Sound(1000)}, {{1, 2}}},
      {{Sound(100), Apart(100), Sound(100)}, {{1, 3}}},
  };
  int number = 0;
  for (const auto& [files, spans] : cases) {
    SCOPED_TRACE(number++);
    EXPECT_EQ(CompactionPolicy().Choose(files), spans);
  }
}

TEST(CompactionPolicy, WithATargetJoinsAllThatLeavesFewerFiles) {
  const CompactionPolicy policy = CompactionPolicy::ToTarget(200'000);
  EXPECT_EQ(policy.Choose(std::vector{Sound(115'000), Sound(1)}), Spans({{0, 2}}));
  EXPECT_EQ(policy.Choose(std::vector{Sound(115'000), Sound(115'000)}), Spans());
  EXPECT_EQ(policy.Choose(std::vector{Sound(1), Sound(200'000), Sound(1)}), Spans());
}

TEST(CompactionPolicy, RewritesAndFilesGrowWithTheLogarithmOfTheRows) {
  constexpr int64_t kRows = 50'000;
  for (const double growth : {2, 4}) {
    const CompactionPolicy policy = {.growth = growth, .free_bytes = 0};
    const double tiers = std::log(kRows) / std::log(growth) + 1;
    std::vector<FileHealth> files;
    int64_t rewritten = 0;
    for (int64_t row = 0; row < kRows; ++row) {
      files.push_back(Sound(1));
      const Spans spans = policy.Choose(files);
      for (auto span = spans.rbegin(); span != spans.rend(); ++span) {
        int64_t rows = 0;
        for (size_t i = span->begin; i < span->end; ++i) rows += files[i].rows;
        files.erase(files.begin() + static_cast<int64_t>(span->begin) + 1,
                    files.begin() + static_cast<int64_t>(span->end));
        files[span->begin] = Sound(rows);
        rewritten += rows;
      }
      ASSERT_LE(static_cast<double>(files.size()), (growth - 1) * tiers);
    }
    EXPECT_LE(static_cast<double>(rewritten), kRows * tiers);
  }
}

}  // namespace
}  // namespace pilum
