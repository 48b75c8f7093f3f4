// Failing stores and damaged files.
#include <arrow/record_batch.h>

#include "edit/changes.h"
#include "support/every_fault.h"
#include "support/faulty_store.h"
#include "support/sanitized.h"
#include "support/status_macros.h"
#include "support/temp_store.h"
#include "support/test_table.h"
#include "table/versions.h"

namespace pilum::testing {
namespace {

// Two versions, the second with deletions. A 17th fragment would spill into a list.
std::shared_ptr<Store> FaultFixture(int64_t fragments = 3) {
  std::shared_ptr<Store> store = TempStore();
  Dataset dataset = *CreateThrough(store, 10 * fragments, 10);
  EXPECT_TRUE(IsOk(dataset.Delete({"id IN (3, 14)"}).status()));
  return store;
}

// A filter whose matches are too many to stay in the manifest.
Filter ScatteredRows() { return {"text LIKE '%1' OR text LIKE '%3' OR text LIKE '%6'"}; }

TEST(Faults, Append) {
  ExpectSurvivesEveryFault(
      *FaultFixture(16), [](Dataset& dataset) { return dataset.Insert(TestRows(0, 5)).status(); });
}

TEST(Faults, Delete) {
  const auto store = TempStore();
  ASSERT_OK(CreateThrough(store, 7200, 7200));
  ExpectSurvivesEveryFault(
      *store, [](Dataset& dataset) { return dataset.Delete(ScatteredRows()).status(); });
}

TEST(Faults, Upsert) {
  ExpectSurvivesEveryFault(*FaultFixture(), [](Dataset& dataset) {
    return dataset.Upsert(TestRows(25, 35), {"id"}, Filter{"id < 2"}).status();
  });
}

TEST(Faults, UpsertThatKeepsColumns) {
  ExpectSurvivesEveryFault(*FaultFixture(), [](Dataset& dataset) {
    const auto data = StreamOf(
        {TestColumns(28, 33, {0, 1, 2}), TestColumns(5, 12, {0, 1}), TestColumns(20, 22, {2, 0})});
    return dataset.Upsert(data, {"id"}, Filter{"id < 2"}).status();
  });
}

TEST(Faults, UpsertThatKeepsColumnsAfterALostRace) {
  for (const Fault fault :
       {Fault::kOnce, Fault::kLostReply, Fault::kDiskFull, Fault::kCrashAfter}) {
    for (int64_t skip = 0;; ++skip) {
      const auto store = TempStore();
      Dataset other = *CreateThrough(store, 10, 10);
      const auto faulty = std::make_shared<FaultyStore>(store);
      Dataset slow = *OpenThrough(faulty);
      faulty->BeforeCreating(kManifestFolder, [&] {
        ASSERT_OK(other.Upsert(TestRows(9, 10), {"id"}));
        faulty->Arm(fault, skip);
      });
      const Status status = slow.Upsert(StreamOf({TestColumns(7, 10, {0})}), {"id"}).status();
      if (!faulty->struck()) break;
      ASSERT_OK_AND_ASSIGN(const Dataset dataset, OpenThrough(store));
      ASSERT_OK(dataset.Validate());
      EXPECT_EQ(*ReadIds(dataset), IdRange(0, 10));
      if (KindOf(status) != ErrorKind::kCommitUnknown) {
        EXPECT_EQ(dataset.version(), status.ok() ? 3 : 2);
      }
    }
  }
}

TEST(Faults, Compaction) {
  ExpectSurvivesEveryFault(*FaultFixture(),
                           [](Dataset& dataset) { return dataset.CompactFiles({20}).status(); });
}

TEST(Faults, Restore) {
  ExpectSurvivesEveryFault(*FaultFixture(), [](Dataset& dataset) -> Status {
    ARROW_ASSIGN_OR_RAISE(Dataset first, dataset.CheckoutVersion(1));
    return first.Restore();
  });
}

TEST(Faults, CleanUp) {
  const auto store = FaultFixture();
  ASSERT_OK(OpenThrough(store)->CompactFiles());
  ExpectSurvivesEveryFault(*store, [](Dataset& dataset) {
    return dataset.CleanupOldVersions(std::chrono::seconds(0)).status();
  });
}

TEST(Faults, CreateAndOverwrite) {
  for (const bool exists : {false, true}) {
    for (const Fault fault :
         {Fault::kOnce, Fault::kLostReply, Fault::kDiskFull, Fault::kCrashAfter}) {
      for (int64_t skip = 0;; ++skip) {
        const auto store = TempStore();
        ASSERT_TRUE(!exists || CreateThrough(store, 2, 2).ok());
        const auto faulty = std::make_shared<FaultyStore>(store);
        const SnapshotPtr replaced = OpenLatest(faulty, nullptr).ValueOr(nullptr);
        faulty->Arm(fault, skip);
        const Status status =
            WriteTable(faulty, TestRows(5, 9), {WriteMode::kOverwrite, 3}, replaced).status();
        if (!faulty->struck()) break;
        const Result<Dataset> dataset = OpenThrough(store);
        if (dataset.ok() && dataset->version() == (exists ? 2 : 1)) {
          EXPECT_TRUE(status.ok() || KindOf(status) == ErrorKind::kCommitUnknown);
          EXPECT_EQ(*ReadIds(*dataset), IdRange(5, 9));
          continue;
        }
        EXPECT_FALSE(status.ok());
        if (exists) {
          EXPECT_EQ(*ReadIds(*dataset), IdRange(0, 2));
        } else {
          EXPECT_ERROR(dataset, kNotFound, "no dataset");
        }
      }
    }
  }
}

Result<Answers> OpenAndRead(const std::shared_ptr<Store>& store) {
  ARROW_ASSIGN_OR_RAISE(const Dataset dataset, OpenThrough(store));
  return ReadAnswers(dataset);
}

Status OpenAndValidate(const std::shared_ptr<Store>& store) {
  ARROW_ASSIGN_OR_RAISE(const Dataset dataset, OpenThrough(store));
  return dataset.Validate();
}

TEST(Damage, InAnyKindOfFileIsCorruptOrHarmless) {
  const auto store = TempStore();
  ASSERT_OK_AND_ASSIGN(Dataset dataset, CreateThrough(store, 7200, 400));
  ASSERT_OK(dataset.Delete(ScatteredRows()));
  ASSERT_OK(dataset.CreateScalarIndex("id"));
  ASSERT_OK(dataset.CreateIndex("vector", {.index = {"IVF_SQ", "l2", 4}}));
  ASSERT_OK(dataset.CleanupOldVersions(std::chrono::seconds(0)));
  ASSERT_OK(store->CreateIfAbsent(VersionedPath(kManifestFolder, 1), *SerializeStub({1})));
  NoteLatestVersion(*store, 32);
  ASSERT_OK_AND_ASSIGN(const auto expected, OpenAndRead(store));

  std::set<std::string> unused = {"manifests/hint.arrow", VersionedPath(kCutoffFolder, 4),
                                  VersionedPath(kManifestFolder, 1)};
  std::set<std::string> paths = PathsIn(*store, kIndexFolder);
  paths.insert(unused.begin(), unused.end());
  paths.insert(VersionedPath(kManifestFolder, 4));
  for (const char* folder : {kDataFolder, kListFolder, kDeletionFolder}) {
    ASSERT_FALSE(PathsIn(*store, folder).empty());
    paths.insert(*PathsIn(*store, folder).begin());
  }
  for (const std::string& path : paths) {
    const std::string bytes = *store->ReadAll(path);
    for (size_t step = 0; step <= 8; step += kSanitized ? 5 : 1) {
      const size_t at = (bytes.size() - 1) * step / 8;
      std::string flipped = bytes;
      flipped[at] ^= 4;
      for (const std::string& damaged : {flipped, bytes.substr(0, at)}) {
        ASSERT_OK(store->Replace(path, damaged, Durability::kUnsynced));
        const auto reader = std::make_shared<FaultyStore>(store, /*can_map=*/step % 2 == 0);
        const auto answers = OpenAndRead(reader);
        if (answers.ok()) {
          EXPECT_TRUE(*answers == expected) << path;
        } else {
          EXPECT_ERROR(answers, kCorrupt, path);
        }
        if (unused.contains(path)) {
          ASSERT_OK(answers);
        } else {
          EXPECT_ERROR(OpenAndValidate(reader), kCorrupt, path);
        }
      }
    }
    ASSERT_OK(store->Replace(path, bytes, Durability::kUnsynced));
  }
}

TEST(Damage, AManifestThatMakesNoSenseIsCorrupt) {
  const auto store = FaultFixture();
  const std::pair<void (*)(Manifest&), const char*> cases[] = {
      {[](Manifest& m) { m.recent_fragments[0].file.path = "../outside.arrow"; }, "outside"},
      {[](Manifest& m) { m.recent_fragments[0].file.path = "/outside.arrow"; }, "outside"},
      {[](Manifest& m) {
         m.deletion_files.push_back({"data/../../outside.arrow", 999});
       },
       "outside"},
      {[](Manifest& m) {
         m.fragment_lists.push_back({{"../outside.arrow", 999}, 1});
       },
       "outside"},
      {[](Manifest& m) {
         m.indexes.push_back({.files = {{"../outside.arrow", 999}}});
       },
       "outside"},
      {[](Manifest& m) { m.recent_fragments[0].file.path = "data/gone.arrow"; }, "missing"},
      {[](Manifest& m) { m.recent_fragments[0].num_rows = 9; }, "layout"},
      {[](Manifest& m) { m.recent_fragments[0].num_rows = 11; }, "malformed fragments"},
      {[](Manifest& m) { m.recent_fragments[0].layout_size -= 8; }, "layout"},
      {[](Manifest& m) { m.recent_fragments[0].layout_size = INT64_MAX; }, "bytes at offset"},
      {[](Manifest& m) { m.recent_fragments[1].first_row_id = 5; }, "overlap"},
      {[](Manifest& m) { m.recent_fragments.pop_back(); }, "live rows"},
      {[](Manifest& m) { m.next_row_id = INT64_MAX; }, "next_row_id"},
      {[](Manifest& m) { m.recent_deletions = "\x80"; }, "deletions"},
      {[](Manifest& m) { m.recent_deletions = RowSet::Range(30, 31).Serialize(); }, "deletions"},
      {[](Manifest& m) { m.recent_deletions = "\x81\x80\x80\x08"; }, "deletions"},  // 2^38 ids
      {[](Manifest& m) {
         m.field_ids = {0, 1};
       },
       "columns"},
      {[](Manifest& m) {
         m.field_ids = {1, 0, 2};
       },
       "layout"},
      {[](Manifest& m) { m.indexes.push_back({.field_id = 9}); }, "indexes"},
      {[](Manifest& m) { m.version = 7; }, "manifest of version 7"},
  };
  ASSERT_OK_AND_ASSIGN(const Manifest sound, ReadManifest(*store, 2));
  for (const auto& [edit, message] : cases) {
    Manifest manifest = sound;
    edit(manifest);
    ASSERT_OK(store->Replace(VersionedPath(kManifestFolder, 2), *SerializeManifest(manifest),
                             Durability::kUnsynced));
    EXPECT_ERROR(OpenAndValidate(store), kCorrupt, message);
  }
}

}  // namespace
}  // namespace pilum::testing
