// Writes of several threads that meet in one handle's queue.
#include <thread>

#include "api/handle.h"
#include "support/faulty_store.h"
#include "support/sanitized.h"
#include "support/status_macros.h"
#include "support/temp_store.h"
#include "support/test_table.h"
#include "table/commit_queue.h"
#include "table/snapshot_family.h"
#include "table/versions.h"

namespace pilum::testing {
namespace {

using RowWrite = std::function<Result<WriteCounts>(Dataset&)>;

RowWrite Inserting(int64_t id) {
  return [=](Dataset& d) { return d.Insert(TestRows(id, id + 1)); };
}
RowWrite Upserting(int64_t id, const std::optional<Filter>& delete_missing = {}) {
  return [=](Dataset& d) { return d.Upsert(TestRows(id, id + 1), {"id"}, delete_missing); };
}
RowWrite Deleting(const char* filter) {
  return [=](Dataset& d) { return d.Delete({filter}); };
}
RowWrite Updating(const char* text, const char* filter) {
  return [=](Dataset& d) { return d.Update({{"text", text}}, {filter}); };
}

std::string Summary(const Result<WriteCounts>& counts) {
  if (!counts.ok()) return "failed;";
  return Concat(counts->num_inserted_rows, ' ', counts->num_updated_rows, ' ',
                counts->num_deleted_rows, ';');
}

// A dataset of the ids [0, 10), and one handle.
struct Crowd {
  // While a delete of the id 0 commits, the writes arrive in this order and wait.
  std::vector<Result<WriteCounts>> Run(
      const std::vector<RowWrite>& writes, const std::function<void()>& once_all_wait = [] {}) {
    std::vector<Result<WriteCounts>> results(writes.size());
    std::vector<std::thread> threads;
    watched->BeforeCreating(kManifestFolder, [&] {
      for (size_t i = 0; i < writes.size(); ++i) {
        threads.emplace_back([&, i] { results[i] = writes[i](dataset); });
        while (first->family().commit_queue()->num_waiting() <= i) std::this_thread::yield();
      }
      once_all_wait();
    });
    static_cast<void>(dataset.Delete({"id = 0"}));
    for (std::thread& thread : threads) thread.join();
    return results;
  }

  std::shared_ptr<Store> store = TempStore();
  Dataset other = *CreateThrough(store, 10, 10);
  std::shared_ptr<FaultyStore> watched = std::make_shared<FaultyStore>(store);
  SnapshotPtr first = *OpenLatest(watched, nullptr);
  Dataset dataset = Dataset(std::make_shared<Handle>(first));
};

std::vector<RowWrite> UnrelatedWrites() {
  return {Inserting(11), Upserting(10), Inserting(12), Deleting("id = 1"), Upserting(5)};
}

TEST(SharedCommits, UnrelatedWritesMakeOneVersionAndInsertsOneFile) {
  Crowd crowd;
  std::string counts;
  for (const auto& result : crowd.Run(UnrelatedWrites())) counts += Summary(result);
  EXPECT_EQ(counts, "1 0 0;1 0 0;1 0 0;0 0 1;0 1 0;");
  EXPECT_EQ(crowd.dataset.version(), 3);
  EXPECT_EQ(crowd.dataset.Versions()->back().operation, "write");
  EXPECT_EQ(crowd.dataset.Fragments()->back().num_rows, 2);
  EXPECT_EQ(*ReadIds(crowd.dataset), std::vector<int64_t>({2, 3, 4, 6, 7, 8, 9, 10, 5, 11, 12}));
  ASSERT_OK(crowd.dataset.Validate());
}

TEST(SharedCommits, EveryPairGivesASerialResult) {
  const RowWrite only_new = [](Dataset& d) {
    return d.MergeInsert(TestRows(20, 21),
                         {.on = {"id"}, .when_matched = WhenMatched::kFail, .insert_new = true});
  };
  const RowWrite keeping_text = [](Dataset& d) {
    return d.Upsert(StreamOf({TestColumns(5, 6, {0, 2})}), {"id"});
  };
  const std::vector<RowWrite> writes = {Inserting(20),
                                        Upserting(20),
                                        Upserting(5),
                                        Upserting(21, Filter{"id >= 20"}),
                                        Upserting(22, Filter{"id >= 20"}),
                                        only_new,
                                        keeping_text,
                                        Deleting("id = 5 OR id = 20"),
                                        Deleting("text = 'row 5!' OR id = 7"),
                                        Updating("text || '!'", "id IN (5, 7, 20)"),
                                        Updating("'row 7'", "text = 'row 5'")};
  const auto in_turn = [&](size_t a, size_t b, bool a_first) {
    Crowd alone;
    std::string counts[2];
    alone.Run({});
    for (const bool is_a : {a_first, !a_first}) {
      counts[is_a ? 0 : 1] = Summary(writes[is_a ? a : b](alone.dataset));
    }
    return counts[0] + counts[1] + *DescribeTable(alone.dataset);
  };
  for (size_t a = 0; a < writes.size(); ++a) {
    for (size_t b = 0; b < writes.size(); b += kSanitized ? 4 : 1) {
      Crowd crowd;
      const auto results = crowd.Run({writes[a], writes[b]});
      ASSERT_OK(crowd.dataset.Validate());
      const std::string found =
          Summary(results[0]) + Summary(results[1]) + *DescribeTable(crowd.dataset);
      EXPECT_TRUE(found == in_turn(a, b, true) || found == in_turn(a, b, false)) << a << " " << b;
    }
  }
}

TEST(SharedCommits, AllTryAgainIfAnotherHandleCommitsFirst) {
  Crowd crowd;
  const auto results = crowd.Run(UnrelatedWrites(), [&] {
    crowd.watched->BeforeCreating(kManifestFolder,
                                  [&] { ASSERT_OK(crowd.other.Insert(TestRows(10, 11))); });
  });
  EXPECT_EQ(Summary(results[1]), "0 1 0;");
  ASSERT_OK(crowd.dataset.Validate());
  std::vector<int64_t> ids = *ReadIds(crowd.dataset);
  std::ranges::sort(ids);
  EXPECT_EQ(ids, IdRange(2, 13));
  EXPECT_EQ(PathsIn(*crowd.store, kDataFolder).size(), crowd.dataset.Fragments()->size());
}

TEST(SharedCommits, RowsFollowAColumnThatIsRenamedWhileTheyWait) {
  Crowd crowd;
  const auto results = crowd.Run({Inserting(10), Inserting(11)}, [&] {
    ASSERT_OK(crowd.other.AlterColumns({{"text", "title"}}));
  });
  EXPECT_EQ(Summary(results[0]) + Summary(results[1]), "1 0 0;1 0 0;");
  EXPECT_EQ(*crowd.dataset.CountRows({"title IN ('row 10', 'row 11')"}), 2);
}

TEST(SharedCommits, EachWriteReportsItsOwnFateUnderEveryFault) {
  const std::pair<const char*, int64_t> effects[] = {
      {"id = 11", 1}, {"id = 10", 1}, {"id = 12", 1}, {"id = 1", 0}, {"id = 5 AND _rowid > 9", 1}};
  for (const Fault fault :
       {Fault::kOnce, Fault::kLostReply, Fault::kDiskFull, Fault::kCrashAfter}) {
    for (int64_t skip = 0;; skip += kSanitized ? 3 : 1) {
      SCOPED_TRACE(Concat("fault ", static_cast<int>(fault), " at operation ", skip));
      Crowd crowd;
      const auto results = crowd.Run(UnrelatedWrites(), [&] { crowd.watched->Arm(fault, skip); });
      if (!crowd.watched->struck()) break;
      ASSERT_OK_AND_ASSIGN(const Dataset after, OpenThrough(crowd.store));
      ASSERT_OK(after.Validate());
      for (size_t i = 0; i < results.size(); ++i) {
        const int64_t count = *after.CountRows({effects[i].first});
        ASSERT_LE(count, 1);
        if (KindOf(results[i].status()) == ErrorKind::kCommitUnknown) {
          EXPECT_GE(fault, Fault::kCrash);
        } else {
          EXPECT_EQ(count == effects[i].second, results[i].ok()) << i;
        }
      }
    }
  }
}

}  // namespace
}  // namespace pilum::testing
