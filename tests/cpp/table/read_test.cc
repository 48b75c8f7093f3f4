// Reading rows and vectors, mapped and as from object storage.
#include <arrow/json/from_string.h>
#include <arrow/table.h>

#include "edit/changes.h"
#include "support/faulty_store.h"
#include "support/status_macros.h"
#include "support/temp_store.h"
#include "support/test_table.h"
#include "table/fragment_set.h"
#include "table/scan.h"
#include "table/take.h"
#include "table/versions.h"

namespace pilum::testing {
namespace {

using Floats = std::vector<float>;

std::vector<Floats> FetchFloats(const Snapshot& snapshot, const char* name,
                                const std::vector<RowId>& ids) {
  const auto column = *snapshot.OpenVectorColumn(name);
  std::vector<VectorRef> refs(ids.size());
  Pins pins;
  EXPECT_TRUE(IsOk(column->Fetch(ids, refs, pins)));
  std::vector<Floats> rows;
  for (const VectorRef ref : refs) {
    const auto* values = reinterpret_cast<const float*>(ref.data);
    rows.emplace_back(values, values + size_t{ref.count} * column->type().dimension);
  }
  return rows;
}

Floats VectorOfRow(float id) { return {id, id + 1, id + 2, id + 3}; }

TEST(VectorColumn, FindsRowsAcrossBatchesAndAfterCompaction) {
  const auto store = TempStore();
  ASSERT_OK_AND_ASSIGN(Dataset dataset, CreateThrough(store, 80'000, 70'000));
  ASSERT_OK(dataset.Delete({"id IN (0, 5, 70000)"}));
  ASSERT_OK(dataset.CompactFiles({75'000, 0}));
  const std::vector<RowId> ids = {79'999, 1, 5, 65'535, 65'536, 65'538, -1, 80'000, 0, 6, 70'001};
  for (const bool can_map : {true, false}) {
    for (const int64_t version : {2, 3}) {
      const auto snapshot =
          *OpenVersion(std::make_shared<FaultyStore>(store, can_map), version, nullptr);
      const std::vector<Floats> rows = FetchFloats(*snapshot, "vector", ids);
      for (size_t i = 0; i < ids.size(); ++i) {
        const RowId id = ids[i];
        const bool held = id >= 0 && id < 80'000 && (version == 2 || (id != 0 && id != 5));
        EXPECT_EQ(rows[i], held ? VectorOfRow(static_cast<float>(id)) : Floats()) << id;
      }
    }
  }
  const SnapshotPtr snapshot = *OpenLatest(store, nullptr);
  VectorRef first;
  Pins pins;
  ASSERT_OK((*snapshot->OpenVectorColumn("vector"))->Fetch({&ids[1], 1}, {&first, 1}, pins));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first.data) % 64, 0U);
  EXPECT_ERROR(snapshot->OpenVectorColumn("text"), kInvalidInput, "vector columns are 'vector'");
}

TEST(VectorColumn, ReadsNullRowsAndMultiVectors) {
  const auto pair = arrow::fixed_size_list(arrow::float32(), 2);
  const auto batch = arrow::RecordBatch::Make(
      arrow::schema({{"one", pair}, {"many", arrow::list(pair)}}), 5,
      {*arrow::json::ArrayFromJSONString(pair, "[[9,9], [1,2], null, [3,4], null]"),
       *arrow::json::ArrayFromJSONString(arrow::list(pair),
                                         "[[[9,9]], [[1,2],[3,4]], [], null, [[5,6]]]")});
  const auto store = TempStore();
  ASSERT_OK(WriteTable(store, *arrow::RecordBatchReader::Make({batch->Slice(1)}), {}));
  for (const bool can_map : {true, false}) {
    const auto snapshot = *OpenLatest(std::make_shared<FaultyStore>(store, can_map), nullptr);
    EXPECT_EQ(FetchFloats(*snapshot, "one", {3, 2, 1, 0}),
              (std::vector<Floats>{{}, {3, 4}, {}, {1, 2}}));
    EXPECT_EQ(FetchFloats(*snapshot, "many", {0, 1, 2, 3, 4}),
              (std::vector<Floats>{{1, 2, 3, 4}, {}, {}, {5, 6}, {}}));
  }
}

TEST(RemoteReads, TakeOneRoundTripForEachLevelOfWidth) {
  const auto local = TempStore();
  ASSERT_OK_AND_ASSIGN(const Dataset dataset, CreateThrough(local, 60'000, 20'000));
  const auto store = std::make_shared<FaultyStore>(local, /*can_map=*/false);
  const SnapshotPtr snapshot = *OpenLatest(store, nullptr);
  const std::vector<RowId> ids = {59'000, 3, -1, 25'000, 4};
  const auto trips = [&](const std::vector<std::string>& columns) {
    const int64_t before = store->round_trips();
    const auto table = *TakeRows(*snapshot, ids, {columns});
    EXPECT_TRUE(table->Equals(**dataset.TakeRows(ids, {columns})));
    return store->round_trips() - before;
  };
  EXPECT_EQ(trips({"id"}), 2);  // the first also reads the layouts of all three fragments
  EXPECT_EQ(trips({"id", "vector"}), 1);
  EXPECT_EQ(trips({"id", "text", "vector"}), 2);
  const int64_t before = store->round_trips();
  EXPECT_EQ(FetchFloats(*snapshot, "vector", ids)[0], VectorOfRow(59'000));
  EXPECT_EQ(store->round_trips() - before, 1);
  EXPECT_LT(store->bytes_read(), 200'000);
  EXPECT_EQ(*ReadIds(*OpenThrough(store)), IdRange(0, 60'000));
}

TEST(Snapshot, HandsItsCachesOnWhileTheFilesAreInUse) {
  const auto store = TempStore();
  ASSERT_OK_AND_ASSIGN(Dataset dataset, CreateThrough(store, 40, 2));
  ASSERT_OK(dataset.CreateScalarIndex("id"));
  SnapshotPtr snapshot = *OpenLatest(store, nullptr);
  const FileRef ref = snapshot->indexes()[0].files[0];
  const std::weak_ptr<const CheckedFile> index = *snapshot->OpenFile(ref);
  const std::weak_ptr<const CheckedFile> fragment = (*(*snapshot->Fragments())->File(0))->file();

  ASSERT_OK(dataset.Insert(TestRows(40, 80), {.max_rows_per_file = 2}));
  snapshot = *OpenLatest(store, snapshot);
  EXPECT_EQ(*snapshot->OpenFile(ref), index.lock());
  EXPECT_EQ((*(*snapshot->Fragments())->File(0))->file(), fragment.lock());

  ASSERT_OK(dataset.DropIndex("id_idx"));
  ASSERT_OK(dataset.CompactFiles());
  snapshot = *OpenLatest(store, snapshot);
  ASSERT_OK(snapshot->Fragments());
  EXPECT_TRUE(index.expired());
  EXPECT_TRUE(fragment.expired());
}

TEST(Snapshot, MatchesColumnsByFieldIdAndReadsAbsentOnesAsNull) {
  const auto store = TempStore();
  ASSERT_OK(CreateThrough(store, 3, 3));
  Manifest manifest = *ReadManifest(*store, 1);
  const auto vector = manifest.schema->field(2);
  manifest.schema = arrow::schema({vector->WithName("added"), vector->WithName("renamed")});
  manifest.field_ids = {3, 2};
  const auto snapshot = std::make_shared<Snapshot>(store, manifest, nullptr);
  EXPECT_EQ(FetchFloats(*snapshot, "renamed", {1})[0], VectorOfRow(1));
  EXPECT_EQ(FetchFloats(*snapshot, "added", {1})[0], Floats());
  const auto scanned = *(*ScanRows(*snapshot, RowSet::Range(0, 3), {}))->ToTable();
  EXPECT_EQ(scanned->column(0)->null_count(), 3);
  EXPECT_TRUE(scanned->Equals(**TakeRows(*snapshot, IdRange(0, 3), {})));
}

}  // namespace
}  // namespace pilum::testing
