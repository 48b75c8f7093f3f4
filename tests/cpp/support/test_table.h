// Small datasets whose every value follows from a row's `id`.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "pilum/dataset.h"
#include "store/store.h"

namespace pilum::testing {

// Rows with the ids [begin, end): `text` is "row <id>", and `vector` is 4 floats from <id> up.
std::shared_ptr<arrow::RecordBatchReader> TestRows(int64_t begin, int64_t end);

// A dataset of TestRows(0, rows), and a handle whose I/O goes through `store`.
Result<Dataset> CreateThrough(const std::shared_ptr<Store>& store, int64_t rows,
                              int64_t rows_per_file);
Result<Dataset> OpenThrough(const std::shared_ptr<Store>& store);

// The ids in row order. It fails if a row's other values are not those of its id.
Result<std::vector<int64_t>> ReadIds(const Dataset& dataset);
std::vector<int64_t> IdRange(int64_t begin, int64_t end);

std::set<std::string> PathsIn(Store& store, const std::string& folder = "");
std::shared_ptr<Store> CopyOf(Store& store);  // a TempStore

// Runs `write` on copies of the dataset in `original`, with each kind of Fault at each operation in
// turn. Expects every copy to be whole afterwards, at the old version or the new as the outcome
// says, to hold no stray file after a clean failure, and to take further writes.
void ExpectSurvivesEveryFault(Store& original, const std::function<Status(Dataset&)>& write);

}  // namespace pilum::testing
