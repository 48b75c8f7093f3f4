// Tags and copies under failing stores, and in races that are staged through the store.
#include "table/tags.h"

#include "support/faulty_store.h"
#include "support/sanitized.h"
#include "support/status_macros.h"
#include "support/temp_store.h"
#include "support/test_table.h"
#include "table/cleanup.h"
#include "table/copy.h"
#include "table/pins.h"
#include "table/versions.h"

namespace pilum::testing {
namespace {

using Numbers = std::vector<int64_t>;
using StorePtr = std::shared_ptr<Store>;

constexpr std::chrono::seconds kAtOnce{0};

// Versions 1 to 4 share no fragment. Version n holds the ids from 10 (n - 1) up to 10 n.
StorePtr FourVersions() {
  StorePtr store = TempStore();
  for (int64_t first = 0; first < 40; first += 10) {
    EXPECT_TRUE(
        IsOk(Dataset::Write(TestRows(first, first + 10), store->uri(), {WriteMode::kOverwrite})
                 .status()));
  }
  return store;
}

Status CheckVersion(const StorePtr& store, int64_t version) {
  ARROW_ASSIGN_OR_RAISE(const Dataset dataset, OpenThrough(store)->CheckoutVersion(version));
  ARROW_RETURN_NOT_OK(dataset.Validate());
  ARROW_ASSIGN_OR_RAISE(const Numbers ids, ReadIds(dataset));
  return ids == IdRange(10 * version - 10, 10 * version) ? Status::OK() : Corrupt("wrong rows");
}

// Cleans up, and expects exactly these versions and their files to be left.
void ExpectCleansUpTo(const StorePtr& store, const Numbers& versions, bool was_killed = false) {
  ASSERT_OK(CleanUp(store, {kAtOnce, /*delete_unverified=*/was_killed}));
  Numbers listed;
  for (const VersionInfo& info : ListVersions(*store, 0).ValueOrDie())
    listed.push_back(info.version);
  EXPECT_EQ(listed, versions);
  EXPECT_EQ(PathsIn(*store, kDataFolder).size(), versions.size());
  for (const int64_t version : versions) ASSERT_OK(CheckVersion(store, version));
}

int64_t VersionOfTag(Store& store, const std::string& name) {
  for (const TagInfo& tag : ListTags(store).ValueOrDie()) {
    if (tag.name == name) return tag.version;
  }
  return 0;
}

// Calls `trial` with a fresh copy of `original`, for each kind of fault at each operation.
void ForEveryFault(
    Store& original,
    const std::function<void(const StorePtr& sound, const StorePtr& faulty, Fault)>& trial) {
  for (const Fault fault :
       {Fault::kOnce, Fault::kLostReply, Fault::kDiskFull, Fault::kCrash, Fault::kCrashAfter}) {
    if (kSanitized && fault != Fault::kOnce) continue;
    for (int64_t skip = 0; !::testing::Test::HasFailure(); ++skip) {
      SCOPED_TRACE(Concat("fault ", static_cast<int>(fault), " at operation ", skip));
      const StorePtr sound = CopyOf(original);
      const auto faulty = std::make_shared<FaultyStore>(sound);
      faulty->Arm(fault, skip);
      trial(sound, faulty, fault);
      if (!faulty->struck()) break;
    }
  }
}

// The tag "t" names version `before`, and `after` once `change` has succeeded; 0 stands for none.
void ExpectAtomicChange(Store& original, int64_t before, int64_t after,
                        const std::function<Status(const StorePtr&)>& change) {
  ForEveryFault(original, [&](const StorePtr& sound, const StorePtr& faulty, Fault fault) {
    const Status status = change(faulty);
    const int64_t now = VersionOfTag(*sound, "t");
    const bool unknown = KindOf(status) == ErrorKind::kCommitUnknown;
    ASSERT_TRUE(now == (status.ok() ? after : before) || (unknown && now == after))
        << status.ToString();
    ASSERT_TRUE(!unknown || fault >= Fault::kCrash) << status.ToString();
    if (now != after) {
      ASSERT_OK(change(sound));
    }
    ExpectCleansUpTo(sound, after == 0 ? Numbers{4} : Numbers{after, 4}, /*was_killed=*/true);
  });
}

TEST(TagFaults, Create) {
  ExpectAtomicChange(*FourVersions(), 0, 2,
                     [](const StorePtr& store) { return CreateTag(store, "t", 2); });
}

TEST(TagFaults, Move) {
  const StorePtr original = FourVersions();
  ASSERT_OK(CreateTag(original, "t", 1));
  ExpectAtomicChange(*original, 1, 3, [](const StorePtr& store) { return MoveTag(store, "t", 3); });
}

TEST(TagFaults, Delete) {
  const StorePtr original = FourVersions();
  ASSERT_OK(CreateTag(original, "t", 2));
  ExpectAtomicChange(*original, 2, 0, [](const StorePtr& store) { return DeleteTag(*store, "t"); });
}

TEST(TagFaults, CreateBelowTheCutOff) {
  const StorePtr original = FourVersions();
  ASSERT_OK(CreateTag(original, "first", 2));
  ASSERT_OK(CleanUp(original, {kAtOnce}));
  ExpectAtomicChange(*original, 0, 2,
                     [](const StorePtr& store) { return CreateTag(store, "t", 2); });
}

TEST(TagFaults, CleanUpPassesOverATagAndFindsItAgain) {
  const StorePtr original = FourVersions();
  ASSERT_OK(CreateTag(original, "t", 2));
  ForEveryFault(*original, [](const StorePtr& sound, const StorePtr& faulty, Fault fault) {
    const Result<CleanupReport> report = CleanUp(faulty, {kAtOnce});
    if (fault == Fault::kDiskFull) {
      ASSERT_OK(report);
      EXPECT_EQ(report->versions_removed, 2);
      EXPECT_EQ(PathsIn(*sound, kDataFolder).size(), 2U);
    }
    ASSERT_OK(CheckVersion(sound, 2));
    ASSERT_OK(DeleteTag(*sound, "t"));
    ExpectCleansUpTo(sound, {4});
    EXPECT_ERROR(ReadManifest(*sound, 2), kNotFound, "");
  });
}

TEST(TagFaults, CleanUpFreesAVersionThatLostItsTag) {
  const StorePtr original = FourVersions();
  ASSERT_OK(CreateTag(original, "kept", 1));
  ASSERT_OK(CreateTag(original, "t", 2));
  ASSERT_OK(CleanUp(original, {kAtOnce}));
  ASSERT_OK(DeleteTag(*original, "t"));
  ForEveryFault(*original, [](const StorePtr& sound, const StorePtr& faulty, Fault fault) {
    const Result<CleanupReport> report = CleanUp(faulty, {kAtOnce});
    if (fault == Fault::kDiskFull) {
      ASSERT_OK(report);
      EXPECT_EQ(PathsIn(*sound, kDataFolder).size(), 2U);
      EXPECT_EQ(report->versions_removed + CleanUp(sound, {kAtOnce})->versions_removed, 1);
    }
    ExpectCleansUpTo(sound, {1, 4});
    EXPECT_EQ(ListExemptions(*sound)->size(), 1U);
  });
}

TEST(TagFaults, RestoreFromBelowTheCutOff) {
  const StorePtr original = FourVersions();
  ASSERT_OK(CreateTag(original, "t", 2));
  ASSERT_OK(CleanUp(original, {kAtOnce}));
  ForEveryFault(*original, [](const StorePtr& sound, const StorePtr& faulty, Fault) {
    const Status status = [&]() -> Status {
      ARROW_ASSIGN_OR_RAISE(const Dataset latest, OpenThrough(faulty));
      ARROW_ASSIGN_OR_RAISE(Dataset tagged, latest.CheckoutTag("t"));
      return tagged.Restore();
    }();
    ASSERT_OK(DeleteTag(*sound, "t"));
    ASSERT_OK(CleanUp(sound, {kAtOnce, true}));
    ASSERT_OK_AND_ASSIGN(const Dataset dataset, OpenThrough(sound));
    ASSERT_OK(dataset.Validate());
    const bool restored = dataset.version() == 5;
    EXPECT_TRUE(restored == status.ok() || KindOf(status) == ErrorKind::kCommitUnknown);
    EXPECT_EQ(*ReadIds(dataset), restored ? IdRange(10, 20) : IdRange(30, 40));
  });
}

// Others act on `store_` just before a call through `watched_` creates a file.
class TagRace : public ::testing::Test {
 protected:
  StorePtr store_ = FourVersions();
  std::shared_ptr<FaultyStore> watched_ = std::make_shared<FaultyStore>(store_);
};

TEST_F(TagRace, OneOfTwoEqualCreatesWins) {
  watched_->BeforeCreating(kTagFolder, [&] { ASSERT_OK(CreateTag(store_, "t", 2)); });
  EXPECT_ERROR(CreateTag(watched_, "t", 2), kInvalidInput, "already has a tag");
}

TEST_F(TagRace, CleanUpSparesAVersionThatIsBeingTagged) {
  watched_->BeforeCreating(kTagFolder, [&] { ASSERT_OK(CleanUp(store_, {kAtOnce})); });
  ASSERT_OK(CreateTag(watched_, "t", 2));
  ExpectCleansUpTo(store_, {2, 4});
}

TEST_F(TagRace, CleanUpSeesATagThatCameBeforeItsCutOff) {
  watched_->BeforeCreating(kCutoffFolder, [&] { ASSERT_OK(CreateTag(store_, "t", 2)); });
  ASSERT_OK(CleanUp(watched_, {kAtOnce}));
  ExpectCleansUpTo(store_, {2, 4});
}

TEST_F(TagRace, AVersionPassesFromOneTagToAnother) {
  ASSERT_OK(CreateTag(store_, "old", 2));
  ASSERT_OK(CleanUp(store_, {kAtOnce}));
  watched_->BeforeCreating(kTagFolder, [&] {
    ASSERT_OK(DeleteTag(*store_, "old"));
    ASSERT_OK(CleanUp(store_, {kAtOnce}));
  });
  ASSERT_OK(CreateTag(watched_, "new", 2));
  ExpectCleansUpTo(store_, {2, 4});
}

TEST_F(TagRace, AVersionThatLostItsLastTagTakesNoNewOne) {
  ASSERT_OK(CreateTag(store_, "old", 2));
  ASSERT_OK(CleanUp(store_, {kAtOnce}));
  watched_->BeforeCreating(kCutoffFolder, [&] { ASSERT_OK(DeleteTag(*store_, "old")); });
  EXPECT_ERROR(CreateTag(watched_, "new", 2), kNotFound, "removed by clean-up");
  ExpectCleansUpTo(store_, {4});
}

TEST(AbandonedFiles, GoAtOnceWhileLaterOnesStay) {
  const StorePtr store = FourVersions();
  const auto leave_file = [&] {
    std::string path = NewFilePath(Concat(kDataFolder, "/", RandomName(), "/", RandomName()));
    EXPECT_TRUE(IsOk(store->Replace(path, "rows", Durability::kUnsynced)));
    return path;
  };
  const std::string early = leave_file();
  Pin pin(*OpenVersion(store, 2, nullptr));
  ASSERT_OK(pin.Take());
  ASSERT_OK_AND_ASSIGN(const std::vector<ListedFile> listed, ListOwnFiles(*store));
  const std::string late = leave_file();

  ASSERT_OK(CleanUp(store, {.abandoned = listed}));
  EXPECT_FALSE(*store->Exists(early));
  EXPECT_TRUE(*store->Exists(late));
  ASSERT_OK(pin.CheckHeld());
  EXPECT_EQ(PathsIn(*store, kDataFolder).size(), 3U);  // versions 2 and 4, and the late file
  ASSERT_OK(CheckVersion(store, 4));
}

class Copying : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(Dataset dataset, CreateThrough(source_, 60, 30));
    ASSERT_OK(dataset.Delete({"id IN (3, 44)"}));
    ASSERT_OK(dataset.CreateIndex("vector", {.index = {"IVF_SQ", "l2", 2}}));
    ASSERT_OK_AND_ASSIGN(expected_, ReadAnswers(dataset));
  }

  static Status Copy(const StorePtr& from, const StorePtr& to) {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr latest, OpenLatest(from, nullptr));
    return CopyVersion(latest, to, nullptr).status();
  }

  void ExpectWhole(const StorePtr& copy) const {
    ASSERT_OK_AND_ASSIGN(const Dataset dataset, OpenThrough(copy));
    ASSERT_OK(dataset.Validate());
    EXPECT_EQ(dataset.version(), 1);
    EXPECT_TRUE(*ReadAnswers(dataset) == expected_);
  }

  // A copy that ended with `status` is whole or no dataset, and running it again finishes it.
  void ExpectWholeOrRepeatable(const StorePtr& copy, const Status& status) const {
    const bool exists = *FindLatestVersion(*copy, 0) > 0;
    EXPECT_TRUE(exists == status.ok() || KindOf(status) == ErrorKind::kCommitUnknown)
        << status.ToString();
    if (!exists) {
      ASSERT_OK(Copy(source_, copy));
    }
    ExpectWhole(copy);
    EXPECT_EQ(PathsIn(*copy, kDataFolder), PathsIn(*source_, kDataFolder));
    EXPECT_EQ(PathsIn(*copy, kIndexFolder), PathsIn(*source_, kIndexFolder));
  }

  StorePtr source_ = TempStore();
  Answers expected_;
};

TEST_F(Copying, SurvivesEveryFaultOfTheDestination) {
  ForEveryFault(*TempStore(), [&](const StorePtr& sound, const StorePtr& faulty, Fault) {
    ExpectWholeOrRepeatable(sound, Copy(source_, faulty));
  });
}

TEST_F(Copying, SurvivesEveryFaultOfTheSource) {
  ForEveryFault(*source_, [&](const StorePtr&, const StorePtr& faulty, Fault fault) {
    const StorePtr copy = TempStore();
    const Status status = Copy(faulty, copy);
    EXPECT_TRUE(status.ok() || PathsIn(*copy).empty());
    EXPECT_TRUE(status.ok() || fault != Fault::kDiskFull) << "the source need not be writable";
    ExpectWholeOrRepeatable(copy, status);
  });
}

TEST_F(Copying, TheLoserOfARaceLeavesTheWinnerWhole) {
  const StorePtr copy = TempStore();
  const auto slow = std::make_shared<FaultyStore>(copy);
  slow->BeforeCreating(kManifestFolder, [&] { ASSERT_OK(Copy(source_, copy)); });
  EXPECT_ERROR(Copy(source_, slow), kCommitConflict, "during this copy");
  ExpectWhole(copy);
}

}  // namespace
}  // namespace pilum::testing
