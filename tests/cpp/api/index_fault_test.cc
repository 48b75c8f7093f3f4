// Building and maintaining indexes on a failing store.
#include "support/documents.h"
#include "support/every_fault.h"
#include "support/faulty_store.h"
#include "support/status_macros.h"
#include "support/temp_store.h"
#include "support/test_table.h"

namespace pilum::testing {
namespace {

// One thread makes the operations come in the same order each time, so that each is failed.
Resources OneThread() { return {.num_threads = 1}; }

class IndexFaults : public ::testing::Test {
 protected:
  static Status Build(Dataset& dataset, const std::string& index_type, int partitions_per_row = 1) {
    const IndexOptions index{.index_type = index_type,
                             .target_partition_size = 16,
                             .partitions_per_row = partitions_per_row};
    return dataset.CreateIndex("vector", {.replace = true, .index = index}, OneThread());
  }

  static Status Invert(Dataset& dataset) {
    return dataset.CreateScalarIndex("text", {}, false, {"INVERTED", TextOptions{.stem = false}},
                                     OneThread());
  }

  void ExpectOptimizeSurvives(const OptimizeOptions& options, const std::string& action) {
    ExpectSurvivesEveryFault(*store_, [&](Dataset& dataset) -> Status {
      ARROW_ASSIGN_OR_RAISE(const auto reports, dataset.OptimizeIndices(options, OneThread()));
      EXPECT_EQ(reports.at(0).action, action);
      return Status::OK();
    });
  }

  std::shared_ptr<Store> store_ = TempStore();
  Dataset dataset_ = *CreateThrough(store_, 64, 32);
};

TEST_F(IndexFaults, Build) {
  ExpectSurvivesEveryFault(*store_, [](Dataset& dataset) { return Build(dataset, "IVF_SQ"); });
}

TEST_F(IndexFaults, RebuildWithGraphs) {
  ASSERT_OK(Build(dataset_, "IVF_FLAT"));
  ExpectSurvivesEveryFault(*store_,
                           [](Dataset& dataset) { return Build(dataset, "IVF_HNSW_FLAT"); });
}

TEST_F(IndexFaults, Drop) {
  ASSERT_OK(Build(dataset_, "IVF_FLAT"));
  ExpectSurvivesEveryFault(*store_,
                           [](Dataset& dataset) { return dataset.DropIndex("vector_idx"); });
}

TEST_F(IndexFaults, CalibrationOnQueries) {
  ASSERT_OK(Build(dataset_, "IVF_SQ"));
  const std::vector<float> query = {1, 2, 3, 5};
  ExpectSurvivesEveryFault(
      *store_, [&](Dataset& dataset) { return dataset.CalibrateIndex("vector_idx", {query}); });
}

TEST_F(IndexFaults, Delta) {
  ASSERT_OK(Build(dataset_, "IVF_SQ"));
  ASSERT_OK(dataset_.Insert(TestRows(20, 22)));
  ExpectOptimizeSurvives({.num_indices_to_merge = 0}, "append");
}

TEST_F(IndexFaults, Merge) {
  ASSERT_OK(Build(dataset_, "IVF_RQ"));
  ASSERT_OK(dataset_.Upsert(TestRows(20, 22), {"id"}));
  ExpectOptimizeSurvives({.num_indices_to_merge = 10, .retrain = Retrain::kNever}, "merge");
}

TEST_F(IndexFaults, Rebalance) {
  ASSERT_OK(Build(dataset_, "IVF_FLAT"));
  ASSERT_OK(dataset_.Insert(TestRows(64, 110)));
  ExpectOptimizeSurvives({.retrain = Retrain::kNever}, "rebalance");
}

TEST_F(IndexFaults, RebalanceWithGuests) {
  ASSERT_OK(Build(dataset_, "IVF_FLAT", 2));
  ASSERT_OK(dataset_.Insert(TestRows(64, 110)));
  ExpectOptimizeSurvives({.retrain = Retrain::kNever}, "rebalance");
}

TEST_F(IndexFaults, Retrain) {
  ASSERT_OK(Build(dataset_, "IVF_SQ"));
  ASSERT_OK(dataset_.Insert(TestRows(1000, 1020)));
  ExpectOptimizeSurvives({}, "retrain");
}

TEST_F(IndexFaults, InvertedBuild) { ExpectSurvivesEveryFault(*store_, Invert); }

TEST_F(IndexFaults, InvertedDeltaAndMerge) {
  ASSERT_OK(Invert(dataset_));
  ASSERT_OK(dataset_.Upsert(TestRows(60, 70), {"id"}));
  ExpectOptimizeSurvives({.num_indices_to_merge = 0}, "append");
  ExpectOptimizeSurvives({.num_indices_to_merge = 1}, "merge");
}

TEST_F(IndexFaults, ScalarBuild) {
  ExpectSurvivesEveryFault(*store_,
                           [](Dataset& dataset) { return dataset.CreateScalarIndex("id"); });
}

TEST_F(IndexFaults, ScalarMerge) {
  ASSERT_OK(dataset_.CreateScalarIndex("id"));
  ASSERT_OK(dataset_.Upsert(TestRows(60, 70), {"id"}));
  ExpectOptimizeSurvives({.num_indices_to_merge = 1}, "merge");
}

TEST_F(IndexFaults, CompactionUnderAnIndex) {
  ASSERT_OK(Build(dataset_, "IVF_SQ"));
  ASSERT_OK(dataset_.Delete({"id < 21"}));
  ExpectSurvivesEveryFault(*store_,
                           [](Dataset& dataset) { return dataset.CompactFiles().status(); });
}

TEST_F(IndexFaults, CleanUpOfIndexFilesAndOfAKilledWrite) {
  ASSERT_OK(Build(dataset_, "IVF_SQ"));
  ASSERT_OK(Build(dataset_, "IVF_FLAT"));
  ASSERT_OK(store_->Replace(NewFilePath("indexes"), std::string(99, 'x'), Durability::kUnsynced));
  ExpectSurvivesEveryFault(*store_, [](Dataset& dataset) {
    return dataset.CleanupOldVersions(std::chrono::seconds(0), /*delete_unverified=*/true).status();
  });
}

TEST_F(IndexFaults, AFailedReadIsAnErrorAndIsNotRemembered) {
  ASSERT_OK(Build(dataset_, "IVF_SQ"));
  ASSERT_OK(dataset_.CreateScalarIndex("id"));
  ASSERT_OK(Invert(dataset_));
  ASSERT_OK(dataset_.Upsert(TestRows(60, 70), {"id"}));
  ASSERT_OK_AND_ASSIGN(const Answers expected, ReadAnswers(dataset_));
  for (const bool can_map : {true, false}) {
    for (int64_t skip = 0;; ++skip) {
      const auto faulty = std::make_shared<FaultyStore>(store_, can_map);
      ASSERT_OK_AND_ASSIGN(const Dataset dataset, OpenThrough(faulty));
      faulty->Arm(Fault::kOnce, skip);
      const Result<Answers> first = ReadAnswers(dataset);
      if (!faulty->struck()) break;
      EXPECT_ERROR(first, kOther, "injected");
      ASSERT_OK_AND_ASSIGN(const Answers second, ReadAnswers(dataset));
      EXPECT_TRUE(second == expected) << "operation " << skip;
    }
  }
}

TEST_F(IndexFaults, LabelListBuild) {
  ASSERT_OK(AddDocuments(dataset_));
  ExpectSurvivesEveryFault(*store_, [](Dataset& dataset) {
    return dataset.CreateScalarIndex("doc.tags", {}, false, {.index_type = "LABEL_LIST"});
  });
}

TEST_F(IndexFaults, PathBuild) {
  ASSERT_OK(AddDocuments(dataset_));
  ExpectSurvivesEveryFault(*store_,
                           [](Dataset& dataset) { return dataset.CreateScalarIndex("doc.n"); });
}

TEST_F(IndexFaults, LabelListMerge) {
  ASSERT_OK(AddDocuments(dataset_));
  ASSERT_OK(dataset_.CreateScalarIndex("doc.tags", {}, false, {.index_type = "LABEL_LIST"}));
  ASSERT_OK(dataset_.Upsert(TestRows(60, 70), {"id"}));
  ExpectOptimizeSurvives({.num_indices_to_merge = 1}, "merge");
}

TEST_F(IndexFaults, PathMerge) {
  ASSERT_OK(AddDocuments(dataset_));
  ASSERT_OK(dataset_.CreateScalarIndex("doc.n"));
  ASSERT_OK(dataset_.Upsert(TestRows(60, 70), {"id"}));
  ExpectOptimizeSurvives({.num_indices_to_merge = 1}, "merge");
}

}  // namespace
}  // namespace pilum::testing
