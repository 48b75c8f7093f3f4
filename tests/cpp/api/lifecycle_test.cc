// Every index type from build to clean-up, on several threads, through the public API alone. The
// Python tests check behaviour more closely; this is what the sanitizers see of it.
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include <thread>

#include "pilum/dataset.h"
#include "support/random_values.h"
#include "support/status_macros.h"
#include "support/temp_store.h"

namespace pilum::testing {
namespace {

constexpr int kLifecycleDimension = 13;  // leaves a remainder in every kernel
constexpr int64_t kLifecycleQueries = 6;
constexpr int64_t kLifecycleK = 5;

// Rows with the ids [begin, end), in a cube around (centre, ..., centre).
Result<std::shared_ptr<arrow::RecordBatchReader>> CubeRows(int64_t begin, int64_t end,
                                                           float centre = 0) {
  Random random(begin);
  const Buffer<float> numbers =
      RandomValues<float>(random, (end - begin) * kLifecycleDimension, centre - 1, centre + 1);
  arrow::Int64Builder id;
  const auto values = std::make_shared<arrow::FloatBuilder>();
  arrow::FixedSizeListBuilder vector(arrow::default_memory_pool(), values, kLifecycleDimension);
  for (int64_t i = begin; i < end; ++i) ARROW_RETURN_NOT_OK(id.Append(i));
  ARROW_RETURN_NOT_OK(vector.AppendValues(end - begin));
  ARROW_RETURN_NOT_OK(values->AppendValues(numbers.data(), std::ssize(numbers)));
  const auto schema = arrow::schema({{"id", id.type()}, {"vector", vector.type()}});
  return arrow::RecordBatchReader::Make(
      {arrow::RecordBatch::Make(schema, end - begin, {*id.Finish(), *vector.Finish()})});
}

Result<std::vector<int64_t>> NearestRows(const Searcher& searcher) {
  Random random(1234);
  const Buffer<float> queries =
      RandomValues<float>(random, kLifecycleQueries * kLifecycleDimension, -1, 1);
  std::vector<float> distances(kLifecycleQueries * kLifecycleK);
  std::vector<int64_t> row_ids(distances.size());
  ARROW_RETURN_NOT_OK(searcher.Search({queries, kLifecycleQueries}, distances, row_ids));
  ARROW_ASSIGN_OR_RAISE(const auto table, searcher.SearchTable({queries, kLifecycleQueries}));
  ARROW_RETURN_NOT_OK(table->ValidateFull());
  EXPECT_EQ(table->num_rows(), std::ssize(row_ids));
  return row_ids;
}

// With all the effort there is, the index gives the exact answer; by default, k rows.
Status CheckSearches(const Dataset& dataset) {
  // Another handle, which a write by another thread does not move.
  ARROW_ASSIGN_OR_RAISE(const Dataset fixed, dataset.CheckoutVersion(dataset.version()));
  for (const Filter& filter : {Filter{}, Filter{"id >= 30"}}) {
    const auto search = [&](SearchOptions options) -> Result<std::vector<int64_t>> {
      options.k = kLifecycleK;
      options.num_threads = 2;
      ARROW_ASSIGN_OR_RAISE(const Searcher searcher, fixed.MakeSearcher(options, filter));
      return NearestRows(searcher);
    };
    ARROW_ASSIGN_OR_RAISE(const auto exact, search({.use_index = false}));
    ARROW_ASSIGN_OR_RAISE(const auto wide, search({.nprobes = 1000, .refine_factor = 200}));
    EXPECT_EQ(wide, exact);
    ARROW_RETURN_NOT_OK(search({.nprobes = 1, .refine_factor = 0}));
    ARROW_RETURN_NOT_OK(search({}));
  }
  return Status::OK();
}

struct IndexCase {
  const char* index_type;
  const char* metric;
  std::optional<int> num_bits;
};

class Lifecycle : public ::testing::TestWithParam<IndexCase> {
 protected:
  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(
        dataset_, Dataset::Write(*CubeRows(0, 330), folder_->uri(), {.max_rows_per_file = 200}));
    const IndexOptions index{.index_type = GetParam().index_type,
                             .metric = GetParam().metric,
                             .target_partition_size = 80,
                             .num_bits = GetParam().num_bits};
    ASSERT_OK(dataset_->CreateIndex("vector", {.index = index}, {.num_threads = 3}));
    ASSERT_OK(dataset_->CreateScalarIndex("id"));
  }

  void ExpectOptimizes(const OptimizeOptions& options, const std::string& action) {
    ASSERT_OK_AND_ASSIGN(const auto reports,
                         dataset_->OptimizeIndices(options, {.num_threads = 3}));
    EXPECT_EQ(reports.at(0).action, action);
    ASSERT_OK_AND_ASSIGN(const IndexStats stats, dataset_->GetIndexStats("vector_idx"));
    EXPECT_EQ(stats.num_indexed_rows, *dataset_->CountRows());
    ASSERT_OK(CheckSearches(*dataset_));
  }

  void Maintain() {
    ASSERT_OK(dataset_->Upsert(*CubeRows(320, 340), {"id"}, Filter{"id < 10"}));
    ASSERT_OK(CheckSearches(*dataset_));
    ExpectOptimizes({.num_indices_to_merge = 0}, "append");
    ExpectOptimizes({.num_indices_to_merge = 10, .retrain = Retrain::kNever}, "merge");
    ASSERT_OK(dataset_->Insert(*CubeRows(340, 500, 2)));
    ExpectOptimizes({.retrain = Retrain::kNever}, "rebalance");
    ASSERT_OK(dataset_->CompactFiles());
    ExpectOptimizes({.retrain = Retrain::kAlways}, "retrain");
  }

  std::shared_ptr<Store> folder_ = TempStore();
  std::optional<Dataset> dataset_;
};

TEST_P(Lifecycle, IsSearchedByManyThreadsWhileItIsMaintained) {
  const SearchOptions repeatable = {.k = kLifecycleK, .adapt = false};
  ASSERT_OK_AND_ASSIGN(const Searcher first, dataset_->MakeSearcher(repeatable));
  ASSERT_OK_AND_ASSIGN(const auto expected, NearestRows(first));
  // A handle and a searcher that have read nothing yet, so that the threads fill their caches.
  ASSERT_OK_AND_ASSIGN(const Dataset cold, Dataset::Open(folder_->uri()));
  ASSERT_OK_AND_ASSIGN(const Searcher shared, cold.MakeSearcher(repeatable));
  const auto read = [&] {
    ASSERT_OK_AND_ASSIGN(const auto row_ids, NearestRows(shared));
    EXPECT_EQ(row_ids, expected);
    ASSERT_OK(CheckSearches(cold));
    ASSERT_OK(CheckSearches(*dataset_));
  };
  std::thread readers[] = {std::thread(read), std::thread(read)};
  Maintain();
  for (std::thread& reader : readers) reader.join();

  ASSERT_OK(dataset_->CleanupOldVersions(std::chrono::seconds(0)));
  ASSERT_OK(dataset_->Validate());
  ASSERT_OK_AND_ASSIGN(const auto still, NearestRows(shared));
  EXPECT_EQ(still, expected);
}

constexpr IndexCase kIndexCases[] = {
    {"IVF_FLAT", "l2"},    {"IVF_SQ", "dot"},           {"IVF_PQ", "l2", 4},
    {"IVF_PQ", "dot", 8},  {"IVF_RQ", "cosine", 1},     {"IVF_RQ", "l2", 7},
    {"IVF_RVQ", "l2", 4},  {"IVF_HNSW_FLAT", "cosine"}, {"IVF_HNSW_SQ", "l2"},
    {"IVF_HNSW_PQ", "l2"}, {"IVF_HNSW_RQ", "dot"},
};

INSTANTIATE_TEST_SUITE_P(EveryType, Lifecycle, ::testing::ValuesIn(kIndexCases),
                         [](const auto& test) {
                           return Concat(test.param.index_type, "_", test.param.metric);
                         });

}  // namespace
}  // namespace pilum::testing
