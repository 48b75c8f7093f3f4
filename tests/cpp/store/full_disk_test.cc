// Clean-up on a disk that takes no more bytes.
#include "support/faulty_store.h"
#include "support/status_macros.h"
#include "support/temp_store.h"
#include "support/test_table.h"
#include "table/versions.h"

namespace pilum::testing {
namespace {

// Version 1 has three fragments, which version 2 has joined into one.
class FullDisk : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_OK(CreateThrough(disk_, 30, 10)->CompactFiles()); }

  // The disk fills after `skip` operations of the clean-up.
  Result<CleanupReport> CleanUpOnFullDisk(int64_t skip = 0) {
    ARROW_ASSIGN_OR_RAISE(Dataset dataset, OpenThrough(full_));
    full_->Arm(Fault::kDiskFull, skip);
    return dataset.CleanupOldVersions(std::chrono::seconds(0));
  }

  std::shared_ptr<Store> disk_ = TempStore();
  std::shared_ptr<FaultyStore> full_ = std::make_shared<FaultyStore>(disk_);
};

TEST_F(FullDisk, CleanUpFreesTheSpaceWheneverItFills) {
  const std::shared_ptr<Store> original = disk_;
  for (int64_t skip = 0; skip == 0 || full_->struck(); ++skip) {
    disk_ = CopyOf(*original);
    full_ = std::make_shared<FaultyStore>(disk_);
    ASSERT_OK_AND_ASSIGN(const CleanupReport report, CleanUpOnFullDisk(skip));
    EXPECT_EQ(report.versions_removed, 1);
    EXPECT_EQ(PathsIn(*disk_, kDataFolder).size(), 1);
    EXPECT_EQ(*ReadIds(*OpenThrough(disk_)), IdRange(0, 30));
  }
}

TEST_F(FullDisk, NoRestoreRevivesWhatCleanUpRemoved) {
  ASSERT_OK_AND_ASSIGN(Dataset first, OpenThrough(disk_)->CheckoutVersion(1));
  ASSERT_OK(CleanUpOnFullDisk());
  EXPECT_ERROR(first.Restore(), kNotFound, "removed by clean-up");
}

TEST_F(FullDisk, CleanUpSparesARestoreAtWork) {
  const auto slow = std::make_shared<FaultyStore>(disk_);
  ASSERT_OK_AND_ASSIGN(Dataset first, OpenThrough(slow)->CheckoutVersion(1));
  slow->BeforeCreating(kManifestFolder, [&] { ASSERT_OK(CleanUpOnFullDisk()); });
  ASSERT_OK(first.Restore());
  EXPECT_EQ(*ReadCutoff(*disk_), 2);
  ASSERT_OK(OpenThrough(disk_)->Validate());
}

TEST_F(FullDisk, ALaterCleanUpWritesWhatDidNotFit) {
  const std::string cutoff = VersionedPath(kCutoffFolder, 2);
  ASSERT_OK(CleanUpOnFullDisk());
  EXPECT_EQ(*disk_->ReadAll(cutoff), "");
  EXPECT_ERROR(ReadManifest(*disk_, 1), kNotFound, "");
  ASSERT_OK(OpenThrough(disk_)->CleanupOldVersions(std::chrono::seconds(0)));
  EXPECT_TRUE(disk_->ReadAll(cutoff)->starts_with("ARROW1"));
}

}  // namespace
}  // namespace pilum::testing
