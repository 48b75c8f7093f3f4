// Races that are staged through the store, and what commits cost.
#include "table/commit.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "edit/changes.h"
#include "support/faulty_store.h"
#include "support/status_macros.h"
#include "support/temp_store.h"
#include "support/test_table.h"
#include "table/deletions.h"
#include "table/fragment_lists.h"
#include "table/fragment_set.h"
#include "table/versions.h"

namespace pilum::testing {
namespace {

constexpr std::chrono::seconds kNoGrace{0};

// Two handles on 30 rows in 3 fragments. `other_` can act just before `slow_` commits.
class Race : public ::testing::Test {
 protected:
  void BeforeCommit(const std::function<Status()>& action, const char* folder = kManifestFolder) {
    watched_->BeforeCreating(folder, [action] { ASSERT_OK(action()); });
  }

  std::vector<int64_t> FinalIds() {
    const Dataset dataset = *OpenThrough(store_);
    EXPECT_TRUE(IsOk(dataset.Validate()));
    return *ReadIds(dataset);
  }

  std::shared_ptr<Store> store_ = TempStore();
  std::shared_ptr<FaultyStore> watched_ = std::make_shared<FaultyStore>(store_);
  Dataset other_ = *CreateThrough(store_, 30, 10);
  Dataset slow_ = *OpenThrough(watched_);
};

TEST_F(Race, AppendsGetRowIdsInCommitOrder) {
  BeforeCommit([&] { return other_.Insert(TestRows(30, 35)).status(); });
  ASSERT_OK(slow_.Insert(TestRows(35, 40)));
  EXPECT_EQ(slow_.version(), 3);
  EXPECT_EQ(FinalIds(), IdRange(0, 40));
}

TEST_F(Race, ADeleteSeesRowsThatArriveAndLeaveMeanwhile) {
  BeforeCommit([&] { return other_.Upsert(TestRows(28, 35), {"id"}).status(); });
  ASSERT_OK_AND_ASSIGN(const WriteCounts counts, slow_.Delete({"id >= 25"}));
  EXPECT_EQ(counts.num_deleted_rows, 10);
  EXPECT_EQ(FinalIds(), IdRange(0, 25));
}

TEST_F(Race, UpsertsOfOneNewKeyLeaveOneRow) {
  BeforeCommit([&] { return other_.Upsert(TestRows(30, 31), {"id"}).status(); });
  ASSERT_OK_AND_ASSIGN(const WriteCounts counts, slow_.Upsert(TestRows(29, 32), {"id"}));
  EXPECT_EQ(counts.num_updated_rows, 2);
  EXPECT_EQ(FinalIds(), IdRange(0, 32));
}

TEST_F(Race, AnUpsertInsertsAKeyThatWasDeletedMeanwhile) {
  ASSERT_OK(other_.CreateScalarIndex("id"));
  BeforeCommit([&] { return other_.Delete({"id = 29"}).status(); });
  ASSERT_OK_AND_ASSIGN(const WriteCounts counts, slow_.Upsert(TestRows(28, 30), {"id"}));
  EXPECT_EQ(counts.num_inserted_rows, 1);
  EXPECT_EQ(FinalIds(), IdRange(0, 30));
}

// The rows of the ids [begin, end), with the `text` of those from `text_from` on.
std::shared_ptr<arrow::RecordBatchReader> NewTexts(int64_t begin, int64_t end, int64_t text_from) {
  const auto texts = TestColumns(text_from, text_from + end - begin, {1});
  return StreamOf({*TestColumns(begin, end, {0})->AddColumn(1, "text", texts->column(0))});
}

TEST_F(Race, AnUpsertKeepsTheValuesOfTheLatestVersion) {
  BeforeCommit([&] {
    ARROW_RETURN_NOT_OK(other_.Upsert(NewTexts(11, 12, 111), {"id"}));
    ARROW_RETURN_NOT_OK(other_.Delete({"id = 12"}));
    ARROW_RETURN_NOT_OK(other_.Insert(TestRows(30, 31)));
    ARROW_RETURN_NOT_OK(other_.CompactFiles());
    return other_.CleanupOldVersions(kNoGrace).status();
  });
  ASSERT_OK_AND_ASSIGN(const WriteCounts counts,
                       slow_.Upsert(StreamOf({TestColumns(10, 32, {0, 2})}), {"id"}));
  EXPECT_EQ(counts.num_inserted_rows, 2);
  EXPECT_EQ(counts.num_updated_rows, 20);
  ASSERT_OK(slow_.Validate());
  EXPECT_EQ(*slow_.CountRows(), 32);
  for (const char* filter : {"id = 10 AND text = 'row 10'", "id = 11 AND text = 'row 111'",
                             "id = 12 AND text IS NULL", "id = 30 AND text = 'row 30'"}) {
    EXPECT_EQ(*slow_.CountRows({filter}), 1) << filter;
  }
  // Only those three rows were written again.
  EXPECT_EQ(slow_.Fragments()->back().num_rows, 3);
}

TEST_F(Race, AnUpsertOutlastsAWriterOfOneOfItsKeys) {
  int races = 0;
  std::function<Status()> overtake = [&] {
    if (++races < 3) BeforeCommit(overtake);
    return other_.Upsert(NewTexts(11, 12, 100 + races), {"id"}).status();
  };
  BeforeCommit(overtake);
  ASSERT_OK(slow_.Upsert(StreamOf({TestColumns(10, 20, {0, 2})}), {"id"}));
  ASSERT_OK(slow_.Validate());
  EXPECT_EQ(*slow_.CountRows(), 30);
  EXPECT_EQ(*slow_.CountRows({"id = 11 AND text = 'row 103'"}), 1);
}

// Each try of the upsert loses to another insert.
TEST_F(Race, ALargeUpsertReadsOnlyWhatCameSinceAndThenAsksForATurn) {
  constexpr int64_t kRows = 20'000;
  ASSERT_OK(other_.Insert(TestRows(30, kRows)));
  ASSERT_OK(other_.CreateScalarIndex("id"));
  const auto remote = std::make_shared<FaultyStore>(store_, /*can_map=*/false);
  std::vector<int64_t> bytes_read;
  std::function<void()> overtake = [&] {
    bytes_read.push_back(remote->bytes_read());
    if (bytes_read.size() > 5) return;
    remote->BeforeCreating(kManifestFolder, overtake);
    ASSERT_OK(other_.Insert(TestRows(-1, 0)));
  };
  remote->BeforeCreating(kManifestFolder, overtake);
  ASSERT_OK_AND_ASSIGN(const WriteCounts counts,
                       OpenThrough(remote)->Upsert(TestRows(0, kRows), {"id"}));
  EXPECT_EQ(counts.num_updated_rows, kRows);
  ASSERT_GT(bytes_read[0], 8 * kRows);
  for (size_t i = 1; i < 5; ++i) EXPECT_LT(bytes_read[i] - bytes_read[i - 1], bytes_read[0] / 8);
  const std::vector<VersionInfo> versions = *other_.Versions();
  EXPECT_EQ(versions[versions.size() - 2].operation, "turn");
}

TEST_F(Race, AnOverwriteConflictsWithADeleteThatOvertakesIt) {
  const SnapshotPtr replaced = *OpenLatest(watched_, nullptr);
  BeforeCommit([&] { return other_.Delete({"id = 0"}).status(); });
  EXPECT_ERROR(WriteTable(watched_, TestRows(0, 30), {WriteMode::kOverwrite}, replaced),
               kCommitConflict, "changed the rows");
  EXPECT_EQ(FinalIds(), IdRange(1, 30));
  EXPECT_EQ(PathsIn(*store_, kDataFolder).size(), 3U);
}

TEST_F(Race, CompactionKeepsLaterDeletesAppendsAndIndexes) {
  BeforeCommit([&] {
    ARROW_RETURN_NOT_OK(other_.Delete({"id < 12"}));
    ARROW_RETURN_NOT_OK(other_.Insert(TestRows(30, 33)));
    return other_.CreateScalarIndex("id");
  });
  ASSERT_OK(slow_.CompactFiles());
  EXPECT_EQ(slow_.Fragments()->size(), 2U);
  EXPECT_EQ(slow_.ListIndices()->size(), 1U);
  EXPECT_EQ(FinalIds(), IdRange(12, 33));
}

TEST_F(Race, CompactionAndARebuiltVectorIndexBothSurvive) {
  ASSERT_OK(slow_.CreateIndex("vector", {.index = {.index_type = "IVF_FLAT"}}));
  BeforeCommit([&] {
    ARROW_RETURN_NOT_OK(other_.CheckoutLatest());
    return other_.CreateIndex("vector", {.replace = true, .index = {.index_type = "IVF_SQ"}});
  });
  ASSERT_OK(slow_.CompactFiles());
  EXPECT_EQ(slow_.Fragments()->size(), 1U);
  ASSERT_OK_AND_ASSIGN(const IndexStats stats, slow_.GetIndexStats("vector_idx"));
  EXPECT_EQ(stats.index_type, "IVF_SQ");
  EXPECT_EQ(stats.num_indexed_rows, 30);
  EXPECT_EQ(FinalIds(), IdRange(0, 30));
}

TEST_F(Race, ADeleteSurvivesCompactionAndCleanUp) {
  BeforeCommit([&] {
    ARROW_RETURN_NOT_OK(other_.CompactFiles());
    ARROW_RETURN_NOT_OK(other_.Insert(TestRows(30, 33)));
    return other_.CleanupOldVersions(kNoGrace).status();
  });
  ASSERT_OK(slow_.Delete({"id < 12"}));
  EXPECT_EQ(slow_.version(), 4);
  EXPECT_EQ(FinalIds(), IdRange(12, 33));
}

TEST_F(Race, TheSecondOfTwoCompactionsConflictsAndRemovesItsFiles) {
  BeforeCommit([&] { return other_.CompactFiles().status(); });
  EXPECT_ERROR(slow_.CompactFiles(), kCommitConflict, "compacted by another writer");
  EXPECT_EQ(PathsIn(*store_, kDataFolder).size(), 4U);
}

TEST_F(Race, ARestoreConflictsWithWorkInFlight) {
  BeforeCommit([&] { return other_.Restore(); });
  EXPECT_ERROR(slow_.Insert(TestRows(30, 31)), kCommitConflict, "overwritten or restored");
  EXPECT_EQ(PathsIn(*store_, kDataFolder).size(), 3U);
}

TEST_F(Race, CleanUpSparesAVersionThatIsBeingRestored) {
  ASSERT_OK(other_.Delete({"id < 20"}));
  ASSERT_OK(other_.CompactFiles());
  BeforeCommit([&] { return other_.CleanupOldVersions(kNoGrace).status(); });
  ASSERT_OK(slow_.Restore());
  ASSERT_OK(other_.CleanupOldVersions(kNoGrace));
  EXPECT_EQ(FinalIds(), IdRange(0, 30));
}

TEST_F(Race, CleanUpSparesWhatARestoreRevivedBeforeItsCutOff) {
  ASSERT_OK(other_.CompactFiles());
  BeforeCommit([&] { return other_.CheckoutVersion(1)->Restore(); }, kCutoffFolder);
  ASSERT_OK(slow_.CleanupOldVersions(kNoGrace));
  EXPECT_EQ(FinalIds(), IdRange(0, 30));
}

TEST_F(Race, AnInterruptedWriteLeavesNothing) {
  const std::set<std::string> paths = PathsIn(*store_);
  const InterruptScope scope([&] { return PathsIn(*store_).size() > paths.size(); });
  EXPECT_ERROR(slow_.Insert(TestRows(30, 40)), kInterrupted, "");
  EXPECT_EQ(PathsIn(*store_), paths);
}

TEST(CommitCost, FindingTheLatestVersionTakesAFewProbes) {
  const auto store = std::make_shared<FaultyStore>(TempStore());
  for (int64_t version = 1; version <= 1000; ++version) {
    ASSERT_OK(store->CreateIfAbsent(
        VersionedPath(kManifestFolder, version),
        *SerializeManifest({.version = version, .schema = arrow::schema(arrow::FieldVector())})));
    NoteLatestVersion(*store, version);
    for (const int64_t known : {int64_t{0}, int64_t{1}, version, version + 5}) {
      const int64_t before = store->operations();
      ASSERT_EQ(*FindLatestVersion(*store, known), version);
      // Three to find a start, then 2 log2(n) + 1 to cover the n versions after it, and one read.
      ASSERT_LE(store->operations() - before, (known == 1 ? 1 + 19 : 3 + 11) + 1);
    }
  }
}

// The fragments are made up, since only their records matter here.
TEST(CommitCost, DoesNotGrowWithFragmentsOrDeletions) {
  const auto store = std::make_shared<FaultyStore>(TempStore());
  ASSERT_OK(CreateThrough(store, 1, 1));
  SnapshotPtr snapshot = *OpenLatest(store, nullptr);
  const auto commit = [&](int fragments, const RowSet& deleted) {
    const auto change = [&](Attempt& attempt) -> Result<bool> {
      const FragmentRecord fragment{
          .num_rows = 100, .layout_size = 8, .file = {NewFilePath("data")}};
      ARROW_RETURN_NOT_OK(AppendFragments(attempt, std::vector(fragments, fragment)));
      ARROW_RETURN_NOT_OK(AddDeletions(attempt, deleted));
      return true;
    };
    snapshot = *Commit(snapshot, {"test", change});
  };
  const auto mean_bytes = [&](RowId first) {
    const int64_t before = store->bytes_written();
    for (RowId i = 0; i < 100; ++i) commit(1, RowSet::Range(first + 3 * i, first + 3 * i + 1));
    return (store->bytes_written() - before) / 100;
  };
  commit(1000, {});
  const int64_t small = mean_bytes(1);
  std::vector<RowId> scattered;
  for (RowId id = 1000; id < 1'000'000; id += 3) scattered.push_back(id);
  commit(9000, RowSet::FromSorted(scattered));
  EXPECT_LT(mean_bytes(2), small * 5 / 4);

  snapshot = *OpenLatest(store, nullptr);
  EXPECT_EQ((*snapshot->Fragments())->size(), 10'201U);
  EXPECT_EQ(snapshot->LiveRows()->count(), 1'020'001 - 200 - std::ssize(scattered));
}

}  // namespace
}  // namespace pilum::testing
