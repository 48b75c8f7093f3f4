#include "support/test_table.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <numeric>

#include "api/handle.h"
#include "support/faulty_store.h"
#include "support/status_macros.h"
#include "support/temp_store.h"
#include "table/changes.h"
#include "table/versions.h"

namespace pilum::testing {
namespace {

Result<std::shared_ptr<arrow::RecordBatch>> BatchOf(std::span<const int64_t> ids) {
  arrow::Int64Builder id;
  arrow::StringBuilder text;
  const auto values = std::make_shared<arrow::FloatBuilder>();
  arrow::FixedSizeListBuilder vector(arrow::default_memory_pool(), values, 4);
  for (const int64_t i : ids) {
    ARROW_RETURN_NOT_OK(id.Append(i));
    ARROW_RETURN_NOT_OK(text.Append("row " + std::to_string(i)));
    ARROW_RETURN_NOT_OK(vector.Append());
    for (int j = 0; j < 4; ++j) ARROW_RETURN_NOT_OK(values->Append(static_cast<float>(i + j)));
  }
  const auto schema =
      arrow::schema({{"id", id.type()}, {"text", text.type()}, {"vector", vector.type()}});
  return arrow::RecordBatch::Make(schema, std::ssize(ids),
                                  {*id.Finish(), *text.Finish(), *vector.Finish()});
}

struct Outcome {
  int64_t version;
  std::vector<int64_t> ids;
  size_t indexes;

  bool operator==(const Outcome&) const = default;
};

// It also checks that the oldest version that is still listed is whole.
Result<Outcome> OutcomeIn(const std::shared_ptr<Store>& store) {
  ARROW_ASSIGN_OR_RAISE(const Dataset dataset, OpenThrough(store));
  ARROW_RETURN_NOT_OK(dataset.Validate());
  ARROW_ASSIGN_OR_RAISE(const std::vector<VersionInfo> versions, dataset.Versions());
  ARROW_ASSIGN_OR_RAISE(const Dataset oldest, dataset.CheckoutVersion(versions.front().version));
  ARROW_RETURN_NOT_OK(oldest.Validate());
  ARROW_ASSIGN_OR_RAISE(std::vector<int64_t> ids, ReadIds(dataset));
  return Outcome{dataset.version(), std::move(ids), dataset.ListIndices()->size()};
}

void ExpectUsable(const std::shared_ptr<Store>& store) {
  ASSERT_OK_AND_ASSIGN(Dataset dataset, OpenThrough(store));
  ASSERT_OK(dataset.Insert(TestRows(-1, 0)));
  ASSERT_OK(dataset.CleanupOldVersions(std::chrono::seconds(0), /*delete_unverified=*/true));
  ASSERT_OK(dataset.Validate());
  EXPECT_EQ(PathsIn(*store, kDataFolder).size(), dataset.Fragments()->size());
}

}  // namespace

std::vector<int64_t> IdRange(int64_t begin, int64_t end) {
  std::vector<int64_t> ids(end - begin);
  std::iota(ids.begin(), ids.end(), begin);
  return ids;
}

std::shared_ptr<arrow::RecordBatchReader> TestRows(int64_t begin, int64_t end) {
  return *arrow::RecordBatchReader::Make({*BatchOf(IdRange(begin, end))});
}

Result<Dataset> CreateThrough(const std::shared_ptr<Store>& store, int64_t rows,
                              int64_t rows_per_file) {
  ARROW_ASSIGN_OR_RAISE(const Written written, WriteTable(store, *TestRows(0, rows),
                                                          {.max_rows_per_file = rows_per_file}));
  return Dataset(std::make_shared<Handle>(written.snapshot));
}

Result<Dataset> OpenThrough(const std::shared_ptr<Store>& store) {
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr latest, OpenLatest(store, nullptr));
  return Dataset(std::make_shared<Handle>(std::move(latest)));
}

Result<std::vector<int64_t>> ReadIds(const Dataset& dataset) {
  ARROW_ASSIGN_OR_RAISE(const auto reader, dataset.Scan());
  ARROW_ASSIGN_OR_RAISE(const auto batches, reader->ToRecordBatches());
  std::vector<int64_t> ids;
  for (const auto& batch : batches) {
    const std::span some(batch->column_data(0)->GetValues<int64_t>(1), batch->num_rows());
    if (!batch->Equals(**BatchOf(some))) return Status::UnknownError("rows have wrong values");
    ids.insert(ids.end(), some.begin(), some.end());
  }
  return ids;
}

std::set<std::string> PathsIn(Store& store, const std::string& folder) {
  std::set<std::string> paths;
  for (const ListedFile& file : store.List(folder).ValueOrDie()) paths.insert(file.path);
  return paths;
}

std::shared_ptr<Store> CopyOf(Store& store) {
  std::shared_ptr<Store> copy = TempStore();
  for (const std::string& path : PathsIn(store)) {
    EXPECT_TRUE(IsOk(copy->Replace(path, *store.ReadAll(path), Durability::kUnsynced)));
  }
  return copy;
}

void ExpectSurvivesEveryFault(Store& original, const std::function<Status(Dataset&)>& write) {
  const std::shared_ptr<Store> reference = CopyOf(original);
  ASSERT_OK_AND_ASSIGN(const Outcome before, OutcomeIn(reference));
  ASSERT_OK_AND_ASSIGN(Dataset unharmed, OpenThrough(reference));
  ASSERT_OK(write(unharmed));
  ASSERT_OK_AND_ASSIGN(const Outcome after, OutcomeIn(reference));

  for (const Fault fault :
       {Fault::kOnce, Fault::kLostReply, Fault::kDiskFull, Fault::kCrash, Fault::kCrashAfter}) {
    for (int64_t skip = 0;; ++skip) {
      SCOPED_TRACE(Concat("fault ", static_cast<int>(fault), " at operation ", skip));
      const std::shared_ptr<Store> copy = CopyOf(original);
      const auto faulty = std::make_shared<FaultyStore>(copy);
      ASSERT_OK_AND_ASSIGN(Dataset dataset, OpenThrough(faulty));
      faulty->Arm(fault, skip);
      const Status status = write(dataset);
      if (!faulty->struck()) break;

      ASSERT_OK_AND_ASSIGN(const Outcome outcome, OutcomeIn(copy));
      const bool unknown = KindOf(status) == ErrorKind::kCommitUnknown;
      ASSERT_TRUE(outcome == (status.ok() ? after : before) || (unknown && outcome == after))
          << status.ToString();
      ASSERT_TRUE(!unknown || fault >= Fault::kCrash) << status.ToString();
      if (!status.ok() && after != before && (fault == Fault::kOnce || fault == Fault::kDiskFull)) {
        ASSERT_EQ(PathsIn(*copy), PathsIn(original));
      }
      ASSERT_NO_FATAL_FAILURE(ExpectUsable(copy));
    }
  }
}

}  // namespace pilum::testing
