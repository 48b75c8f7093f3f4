// A retrieval, decided once: its rows, its rankings, and how deep they go.
//
// A query is ranked by vector, by words or by both. The best rows may then be sorted into groups,
// and the rows or groups chosen for their diversity.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pilum/retriever.h"
#include "search/fusion.h"
#include "search/plan.h"
#include "text/keywords.h"

namespace pilum {

// Thread-safe.
class RetrievalPlan {
 public:
  static Result<std::shared_ptr<const RetrievalPlan>> Make(SnapshotPtr snapshot,
                                                           RetrieveOptions options,
                                                           const Filter& filter,
                                                           std::shared_ptr<Gauges> gauges);

  // The rows of each query.
  Result<std::vector<std::vector<RankedRow>>> Run(const Queries& vectors,
                                                  std::span<const std::string> texts) const;

  const Snapshot& snapshot() const { return *snapshot_; }
  const RetrieveOptions& options() const { return options_; }
  const SearchPlan* vector_plan() const { return vector_plan_.get(); }  // null if none is needed
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  friend class Retrieval;

  bool IsHybrid() const { return options_.by_vector && options_.by_text; }
  int64_t NumChoices() const;            // rows or groups, before diversity
  int64_t FirstRows() const;             // that a query's first ranking has
  int64_t DepthFor(int64_t rows) const;  // of each side of a ranking of so many rows
  Result<std::shared_ptr<const SearchPlan>> PlanVectors(int64_t depth,
                                                        const std::optional<RowSet>& within) const;

  SnapshotPtr snapshot_;
  RetrieveOptions options_;
  Filter filter_;
  std::shared_ptr<Gauges> gauges_;
  int threads_ = 1;
  RowSet allowed_;
  std::shared_ptr<const SearchPlan> vector_plan_;  // for the first ranking
  std::optional<KeywordSearch> keywords_;
  std::vector<std::string> warnings_;
};

}  // namespace pilum
