// Small datasets whose every value follows from a row's `id`.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "pilum/dataset.h"
#include "store/store.h"

namespace pilum::testing {

// Rows with the ids [begin, end): `text` is "row <id>", and `vector` is 4 floats from <id> up.
std::shared_ptr<arrow::RecordBatchReader> TestRows(int64_t begin, int64_t end);

// Some of the columns of TestRows, by their positions.
std::shared_ptr<arrow::RecordBatch> TestColumns(int64_t begin, int64_t end,
                                                const std::vector<int>& columns);
// Batches that need not have the same columns.
std::shared_ptr<arrow::RecordBatchReader> StreamOf(const arrow::RecordBatchVector& batches);

// Rows of any columns, from a JSON array of arrays.
std::shared_ptr<arrow::RecordBatchReader> JsonRows(const arrow::FieldVector& fields,
                                                   const std::string& json);

// A dataset of TestRows(0, rows), and a handle whose I/O goes through `store`.
Result<Dataset> CreateThrough(const std::shared_ptr<Store>& store, int64_t rows,
                              int64_t rows_per_file);
Result<Dataset> OpenThrough(const std::shared_ptr<Store>& store);

// The ids in row order. It fails if a row's other values are not those of its id.
Result<std::vector<int64_t>> ReadIds(const Dataset& dataset);
std::vector<int64_t> IdRange(int64_t begin, int64_t end);

// The schema, and the values of every column in the order of `id`; of many rows, those at the ends.
Result<std::string> DescribeTable(const Dataset& dataset);

// What a version says through its rows and through each of its indexes.
struct Answers {
  std::vector<int64_t> ids;
  std::string table;                 // from DescribeTable
  std::vector<std::string> indexes;  // name, rows covered and fingerprint
  int64_t matches = 0;               // of a filter on `id`
  std::vector<int64_t> nearest;      // from a search that probes every partition
  std::string keywords;  // the ids and scores of a search, if there is an inverted index

  bool operator==(const Answers&) const = default;
};
Result<Answers> ReadAnswers(const Dataset& dataset);

std::set<std::string> PathsIn(Store& store, const std::string& folder = "");
std::shared_ptr<Store> CopyOf(Store& store);  // a TempStore

}  // namespace pilum::testing
