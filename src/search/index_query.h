// Answers one query from an index: candidates from the prober, then exact re-ranking.
#pragma once

#include <optional>
#include <vector>

#include "search/exact.h"
#include "search/prober.h"

namespace pilum {

// What every query of a plan shares.
struct IndexSearch {
  const IndexView* view = nullptr;
  const VectorColumn* column = nullptr;
  const SearchOptions* options = nullptr;
  int64_t k = 0;
  Effort effort;  // for that k
};

// Serves one index on one thread, and for single vectors does not allocate once it is warm.
class IndexQuery {
 public:
  explicit IndexQuery(const VectorIndex& index) : prober_(index) {}

  // Offers `hits` the nearest indexed rows.
  Status Run(const IndexSearch& search, Query& query, NearestHits& hits, SearchWork& work);

 private:
  // These put about the nearest k rows into found_, whatever the distance range.
  Status FindForVector(const IndexSearch& search, Query& query, int64_t k, SearchWork& work);
  Status FindForVectors(const IndexSearch& search, Query& query, int64_t k, SearchWork& work);

  // The rows that are among the nearest `entries` of one of the query's vectors, with estimates.
  Result<std::vector<Hit>> GatherRows(const IndexSearch& search, Query& query, int64_t entries,
                                      SearchWork& work);
  Status Rerank(const IndexSearch& search, Query& query, SearchWork& work);  // rows_ into found_

  Prober prober_;
  NearestHits found_;
  std::vector<RowId> rows_;
  RowReader reader_;
};

}  // namespace pilum
