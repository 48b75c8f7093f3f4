#include "support/test_table.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/json/from_string.h>
#include <arrow/pretty_print.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include <numeric>

#include "api/handle.h"
#include "edit/changes.h"
#include "support/status_macros.h"
#include "support/temp_store.h"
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

}  // namespace

std::vector<int64_t> IdRange(int64_t begin, int64_t end) {
  std::vector<int64_t> ids(end - begin);
  std::iota(ids.begin(), ids.end(), begin);
  return ids;
}

std::shared_ptr<arrow::RecordBatchReader> TestRows(int64_t begin, int64_t end) {
  return *arrow::RecordBatchReader::Make({*BatchOf(IdRange(begin, end))});
}

std::shared_ptr<arrow::RecordBatch> TestColumns(int64_t begin, int64_t end,
                                                const std::vector<int>& columns) {
  return *(*BatchOf(IdRange(begin, end)))->SelectColumns(columns);
}

std::shared_ptr<arrow::RecordBatchReader> StreamOf(const arrow::RecordBatchVector& batches) {
  return *arrow::RecordBatchReader::Make(batches);
}

Result<Dataset> CreateThrough(const std::shared_ptr<Store>& store, int64_t rows,
                              int64_t rows_per_file) {
  ARROW_ASSIGN_OR_RAISE(const Written written,
                        WriteTable(store, TestRows(0, rows), {.max_rows_per_file = rows_per_file}));
  return Dataset(std::make_shared<Handle>(written.snapshot));
}

Result<Dataset> OpenThrough(const std::shared_ptr<Store>& store) {
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr latest, OpenLatest(store, nullptr));
  return Dataset(std::make_shared<Handle>(std::move(latest)));
}

Result<std::vector<int64_t>> ReadIds(const Dataset& dataset) {
  ARROW_ASSIGN_OR_RAISE(
      const auto reader,
      dataset.Scan({.projection = {std::vector<std::string>{"id", "text", "vector"}}}));
  ARROW_ASSIGN_OR_RAISE(const auto batches, reader->ToRecordBatches());
  std::vector<int64_t> ids;
  for (const auto& batch : batches) {
    const std::span some(batch->column_data(0)->GetValues<int64_t>(1), batch->num_rows());
    if (!batch->Equals(**BatchOf(some))) return Status::UnknownError("rows have wrong values");
    ids.insert(ids.end(), some.begin(), some.end());
  }
  return ids;
}

Result<std::string> DescribeTable(const Dataset& dataset) {
  ARROW_ASSIGN_OR_RAISE(const auto reader, dataset.Scan({.order_by = {{"id"}}}));
  ARROW_ASSIGN_OR_RAISE(const auto table, reader->ToTable());
  ARROW_ASSIGN_OR_RAISE(const auto batch, table->CombineChunksToBatch());
  std::string text = batch->schema()->ToString();
  arrow::PrettyPrintOptions whole(0, /*window=*/100);
  whole.skip_new_lines = true;
  for (const auto& column : batch->columns()) {
    std::string values;
    ARROW_RETURN_NOT_OK(arrow::PrettyPrint(*column, whole, &values));
    text += "\n" + values;
  }
  return text;
}

std::shared_ptr<arrow::RecordBatchReader> JsonRows(const arrow::FieldVector& fields,
                                                   const std::string& json) {
  const auto rows = arrow::json::ArrayFromJSONString(arrow::struct_(fields), json).ValueOrDie();
  return StreamOf({*arrow::RecordBatch::FromStructArray(rows)});
}

Result<Answers> ReadAnswers(const Dataset& dataset) {
  Answers answers;
  ARROW_ASSIGN_OR_RAISE(answers.ids, ReadIds(dataset));
  ARROW_ASSIGN_OR_RAISE(answers.table, DescribeTable(dataset));
  ARROW_ASSIGN_OR_RAISE(answers.matches, dataset.CountRows({"id >= 7"}));
  ARROW_ASSIGN_OR_RAISE(const std::vector<IndexInfo> indexes, dataset.ListIndices());
  for (const IndexInfo& index : indexes) {
    ARROW_ASSIGN_OR_RAISE(const IndexStats stats, dataset.GetIndexStats(index.name));
    answers.indexes.push_back(Concat(index.name, stats.num_indexed_rows, " ", stats.fingerprint));
    if (index.index_type != "INVERTED") continue;
    ARROW_ASSIGN_OR_RAISE(const Retriever retriever,
                          dataset.MakeRetriever({.by_vector = false, .by_text = true}));
    ARROW_ASSIGN_OR_RAISE(
        const auto found,
        retriever.SearchTable({}, {{"21 \"row 63\""}}, {std::vector<std::string>{"id"}}));
    answers.keywords = found->ToString();
  }
  ARROW_ASSIGN_OR_RAISE(const Searcher searcher, dataset.MakeSearcher({.k = 5, .nprobes = 1000}));
  const float query[] = {20, 21, 22, 23};
  float distances[5];
  answers.nearest.resize(5);
  ARROW_RETURN_NOT_OK(searcher.Search({query}, distances, answers.nearest));
  return answers;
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

}  // namespace pilum::testing
