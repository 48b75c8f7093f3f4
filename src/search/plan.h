// A search, decided once: which column, metric, index and effort, and which rows are scanned
// exactly.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "pilum/filter.h"
#include "pilum/searcher.h"
#include "search/index_query.h"
#include "table/snapshot.h"

namespace pilum {

inline constexpr int64_t kMaxK = INT32_MAX;

// Immutable and thread-safe.
class SearchPlan {
 public:
  // `index` is the one to use; by default it is the column's first that serves the metric.
  static Result<std::shared_ptr<const SearchPlan>> Make(SnapshotPtr snapshot, SearchOptions options,
                                                        const Filter& filter,
                                                        const IndexRecord* index = nullptr);

  // Gets each query's number and its hits, nearest first. It may be called on several threads.
  using Sink = std::function<void(int64_t, std::span<const Hit>)>;
  Result<SearchWork> Run(const Queries& queries, const Sink& sink) const;

  // For a query that is itself an entry: see Effort::hidden. The copy must not outlive this plan.
  SearchPlan Hiding(EntryId entry) const {
    SearchPlan copy = *this;
    copy.index_search_.effort.hidden = entry;
    return copy;
  }

  const Snapshot& snapshot() const { return *snapshot_; }
  const SearchOptions& options() const { return options_; }
  const VectorColumn& column() const { return *column_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  Result<const IndexRecord*> ChooseIndex(const IndexRecord* named);
  Status ChooseRows(const IndexRecord* record, const Filter& filter);
  Status CheckShape(const Queries& queries) const;
  Result<std::vector<int64_t>> OrderOf(const Queries& queries) const;
  Status RunTile(const Queries& queries, std::span<const int64_t> numbers, int threads,
                 const Sink& sink, SearchWork& work) const;

  SnapshotPtr snapshot_;
  SearchOptions options_;
  int threads_ = 1;
  std::shared_ptr<const VectorColumn> column_;
  VectorSpace space_;
  int64_t k_ = 0;  // at most the number of rows
  RowSet exact_rows_;
  std::shared_ptr<const IndexView> view_;  // null if no index is used
  IndexSearch index_search_;
  std::vector<std::string> warnings_;
};

}  // namespace pilum
