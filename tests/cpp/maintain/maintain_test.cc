// When maintenance is due, how it fails, and how it runs in the background.
#include <atomic>
#include <thread>

#include "maintain/maintenance_policy.h"
#include "support/every_fault.h"
#include "support/faulty_store.h"
#include "support/status_macros.h"
#include "support/temp_store.h"
#include "support/test_table.h"
#include "table/versions.h"

namespace pilum::testing {
namespace {

constexpr MaintainOptions kWithoutGrace = {.older_than = std::chrono::seconds(0)};

TEST(MaintenancePolicy, AnIndexIsDueOnceItsBacklogCostsQueries) {
  const std::pair<IndexBacklog, bool> cases[] = {
      {{.indexed = 100}, false},
      {{.indexed = 0, .unindexed = 32}, false},
      {{.indexed = 0, .unindexed = 33}, true},
      {{.indexed = 1'000'000, .unindexed = 200}, false},
      {{.indexed = 1'000'000, .unindexed = 1000}, true},
      {{.indexed = 1'000'000'000, .unindexed = 1000}, false},
      {{.indexed = 1'000'000, .deleted = 10'000}, false},
      {{.indexed = 1'000'000, .deleted = 30'000}, true},
      {{.indexed = 100, .is_overdue = true}, true},
  };
  for (const auto& [backlog, due] : cases) {
    EXPECT_EQ(MaintenancePolicy().IsDue(backlog), due)
        << backlog.indexed << " " << backlog.unindexed << " " << backlog.deleted;
  }
}

TEST(MaintenancePolicy, CleanUpWaitsForAShareOfTheVersionsThatItReads) {
  EXPECT_FALSE(MaintenancePolicy().IsCleanUpDue(0, 1));
  EXPECT_TRUE(MaintenancePolicy().IsCleanUpDue(1, 1));
  EXPECT_FALSE(MaintenancePolicy().IsCleanUpDue(1000, 600'000));
  EXPECT_TRUE(MaintenancePolicy().IsCleanUpDue(100'000, 600'000));
}

// Two indexes that lack 40 of the ids [0, 104), which are in eight small fragments.
std::shared_ptr<Store> Neglected() {
  std::shared_ptr<Store> store = TempStore();
  Dataset dataset = *CreateThrough(store, 64, 64);
  EXPECT_TRUE(IsOk(dataset.CreateIndex("vector", {.index = {"IVF_FLAT", "l2", 2}})));
  EXPECT_TRUE(IsOk(dataset.CreateScalarIndex("id")));
  EXPECT_TRUE(IsOk(dataset.Insert(TestRows(64, 104), {.max_rows_per_file = 5}).status()));
  return store;
}

TEST(Maintain, SurvivesEveryFault) {
  ExpectSurvivesEveryFault(
      *Neglected(),
      [](Dataset& dataset) { return dataset.Maintain(kWithoutGrace, {.num_threads = 1}).status(); },
      OnFailure::kKeepsFinishedCommits);
}

TEST(Maintain, PlansAgainIfAnotherCompactionCommitsFirst) {
  const auto store = Neglected();
  const auto watched = std::make_shared<FaultyStore>(store);
  watched->BeforeCreating(kManifestFolder,
                          [&] { ASSERT_OK(OpenThrough(store)->Maintain(kWithoutGrace)); });
  ASSERT_OK_AND_ASSIGN(const MaintainReport report, OpenThrough(watched)->Maintain());
  EXPECT_EQ(report.compaction.fragments_removed, 0);
  EXPECT_EQ(*ReadIds(*OpenThrough(store)), IdRange(0, 104));
}

TEST(Maintain, CleansUpOnAFullDiskThoughTheOtherStepsFail) {
  const auto store = Neglected();
  const auto full = std::make_shared<FaultyStore>(store);
  ASSERT_OK_AND_ASSIGN(Dataset dataset, OpenThrough(full));
  full->Arm(Fault::kDiskFull, 0);
  EXPECT_ERROR(dataset.Maintain(kWithoutGrace), kOther, "space");
  EXPECT_EQ(dataset.Versions()->size(), 1U);
}

TEST(Maintain, InTheBackgroundFailsNoWriteAndNoRead) {
  constexpr int64_t kWriters = 3;
  constexpr int64_t kEnd = 104 + kWriters * 60;
  const auto store = Neglected();
  ASSERT_OK_AND_ASSIGN(Dataset dataset,
                       Dataset::Open(store->uri(), {.auto_maintain = AutoMaintainOptions{
                                                        std::chrono::seconds(0), 2}}));
  std::atomic<int64_t> writing = kWriters;
  std::vector<std::thread> writers;
  writers.reserve(kWriters);
  for (int64_t first = 104; first < 104 + kWriters; ++first) {
    writers.emplace_back([&, first] {
      for (int64_t id = first; id < kEnd; id += kWriters) {
        EXPECT_TRUE(IsOk(dataset.Insert(TestRows(id, id + 1)).status()));
        EXPECT_TRUE(IsOk(dataset.Upsert(TestRows(id % 100, id % 100 + 1), {"id"}).status()));
      }
      --writing;
    });
  }
  const std::vector<float> query = {0, 1, 2, 3};
  for (int round = 0; writing > 0; ++round) {
    EXPECT_TRUE(IsOk(ReadIds(dataset).status()));
    EXPECT_TRUE(IsOk(dataset.MakeSearcher()->SearchTable({query, 1}).status()));
    if (round % 64 == 63) {
      EXPECT_TRUE(IsOk(dataset.CompactFiles().status()));
    }
  }
  for (std::thread& writer : writers) writer.join();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
  while (dataset.GetIndexStats("id_idx")->num_unindexed_rows > 32 ||
         dataset.Versions()->size() > 8) {
    ASSERT_LT(std::chrono::steady_clock::now(), deadline);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  ASSERT_OK_AND_ASSIGN(std::vector<int64_t> ids, ReadIds(dataset));
  std::ranges::sort(ids);
  EXPECT_EQ(ids, IdRange(0, kEnd));
}

}  // namespace
}  // namespace pilum::testing
