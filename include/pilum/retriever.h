// Search by words, by words and vectors together, by groups, or for rows that differ.
#pragma once

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pilum/index_options.h"
#include "pilum/searcher.h"

namespace pilum {

struct RetrieveOptions {
  // What each query has. With both, their rankings are fused by reciprocal rank.
  bool by_vector = true;
  bool by_text = false;
  // Of these, k, fast_search and num_threads apply to texts too.
  SearchOptions search;
  // Default: those with an inverted index, else the only column of strings, else "text".
  std::vector<std::string> text_columns;
  // Above 0 and below 1: how much the ranking by words counts in a fusion.
  double text_weight = 0.5;

  // A column or a path. The result then has the best `group_size` rows of the k best groups.
  std::optional<std::string> group_by;
  int64_t group_size = 1;
  // From 0 to 1: how much it counts that a row is far from those before it.
  double diversity = 0;
  // How many rows each ranking gives to fusion, and how many diversity chooses from.
  std::optional<int64_t> candidates;
};

class RetrievalPlan;

// Made by Dataset::MakeRetriever. Like a Searcher, it keeps its version, has its filter already
// evaluated, is cheap to copy, and may be used from many threads at once.
class Retriever {
 public:
  explicit Retriever(std::shared_ptr<const RetrievalPlan> plan) : plan_(std::move(plan)) {}

  // Takes as many vectors as texts, or leaves out what the options do not search by. The result has
  // `query_index` if asked for, the projected columns, `_distance` if there are vectors, `_score`
  // if there are texts, and `_rowid` if the projection asks for it.
  arrow::Result<std::shared_ptr<arrow::Table>> SearchTable(const Queries& vectors,
                                                           std::span<const std::string> texts,
                                                           const Projection& projection = {},
                                                           bool with_query_index = false) const;

  // As a Searcher's; 0 and false if it does not search by vector.
  int dimension() const;
  bool multi_vector() const;
  const std::vector<std::string>& warnings() const;

 private:
  std::shared_ptr<const RetrievalPlan> plan_;
};

}  // namespace pilum
