// Creates a dataset of random vectors, indexes it, and searches for one of its own rows.
#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <pilum/dataset.h>

#include <iostream>
#include <random>
#include <vector>

namespace {

constexpr int kDimension = 32;
constexpr int64_t kRows = 20'000;
constexpr int64_t kWantedRow = 1234;

std::vector<float> RandomVectors() {
  std::mt19937 engine(0);
  std::normal_distribution<float> normal;
  std::vector<float> values(kRows * kDimension);
  for (float& value : values) value = normal(engine);
  return values;
}

// A stream with one column, "vector", that borrows `values`.
arrow::Result<std::shared_ptr<arrow::RecordBatchReader>> AsStream(
    const std::vector<float>& values) {
  const auto flat =
      std::make_shared<arrow::FloatArray>(kRows * kDimension, arrow::Buffer::Wrap(values));
  ARROW_ASSIGN_OR_RAISE(const auto column, arrow::FixedSizeListArray::FromArrays(flat, kDimension));
  const auto schema = arrow::schema({arrow::field("vector", column->type())});
  return arrow::RecordBatchReader::Make({arrow::RecordBatch::Make(schema, kRows, {column})});
}

arrow::Status Run(const std::string& uri) {
  const std::vector<float> values = RandomVectors();
  ARROW_ASSIGN_OR_RAISE(const auto stream, AsStream(values));
  ARROW_ASSIGN_OR_RAISE(pilum::Dataset dataset, pilum::Dataset::Write(stream, uri));
  ARROW_RETURN_NOT_OK(dataset.CreateIndex("vector"));

  // Plan once; the searcher then serves any number of queries, from any number of threads.
  pilum::SearchOptions options;
  options.k = 5;
  ARROW_ASSIGN_OR_RAISE(const pilum::Searcher searcher, dataset.MakeSearcher(options));

  const pilum::Queries query{std::span(values).subspan(kWantedRow * kDimension, kDimension)};
  std::vector<float> distances(options.k);
  std::vector<int64_t> row_ids(options.k);
  ARROW_ASSIGN_OR_RAISE(const pilum::SearchWork work, searcher.Search(query, distances, row_ids));

  for (size_t i = 0; i < row_ids.size(); ++i) {
    std::cout << "row " << row_ids[i] << " at distance " << distances[i] << "\n";
  }
  std::cout << "scanned " << work.rows_scanned << " of " << kRows << " rows\n";
  if (row_ids[0] != kWantedRow) return arrow::Status::UnknownError("a row did not find itself");
  return arrow::Status::OK();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: nearest NEW_DATASET_FOLDER\n";
    return 2;
  }
  const arrow::Status status = Run(argv[1]);
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
