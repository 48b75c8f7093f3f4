// Nearest-neighbour search, planned once and run many times.
#pragma once

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pilum/table_options.h"

namespace pilum {

// Query vectors, borrowed for the length of a call. Under hamming each value is a byte of packed
// bits, 0 to 255.
struct Queries {
  std::span<const float> values;  // (count, vectors_per_query, dimension), row-major
  int64_t count = 1;
  int64_t vectors_per_query = 1;  // above 1 only for a multi-vector column
};

// Totals for one call.
struct SearchWork {
  int64_t partitions_probed = 0;
  int64_t rows_scanned = 0;
  int64_t rows_reranked = 0;
  int64_t bytes_read = 0;
};

// What one handle and its searchers have asked of one index.
struct SearchStats {
  int64_t queries = 0;
  int64_t audited_queries = 0;  // searched widely, to see what the usual effort misses
  // The mean over the queries whose effort followed audits, or that were answered exactly.
  std::optional<double> measured_recall;
};

class SearchPlan;

// Made by Dataset::MakeSearcher. It keeps its version of the dataset, has its filter already
// evaluated, is cheap to copy, and may be used from many threads at once.
class Searcher {
 public:
  explicit Searcher(std::shared_ptr<const SearchPlan> plan) : plan_(std::move(plan)) {}

  // Fills `distances` and `row_ids`, both (queries.count, k): nearest first, ties by row id, and
  // padded with infinity and -1.
  arrow::Result<SearchWork> Search(const Queries& queries, std::span<float> distances,
                                   std::span<int64_t> row_ids) const;

  // The same as a table with no padding: `query_index` if asked for, the projected columns,
  // `_distance`, and `_rowid` if the projection asks for it.
  arrow::Result<std::shared_ptr<arrow::Table>> SearchTable(const Queries& queries,
                                                           const Projection& projection = {},
                                                           bool with_query_index = false) const;

  int64_t k() const;
  int dimension() const;      // values in one query vector
  bool multi_vector() const;  // whether a row, and so a query, is a list of vectors

  // What the caller should be told about the plan, such as that the index cannot serve its metric.
  const std::vector<std::string>& warnings() const;

 private:
  std::shared_ptr<const SearchPlan> plan_;
};

}  // namespace pilum
