// Searching an index whose rows, like its queries, are lists of vectors.
#include <algorithm>
#include <unordered_map>

#include "base/interrupt.h"
#include "search/index_query.h"

namespace pilum {

// A row can be nearest overall without being nearest to any one of the query's vectors, and no
// calibration on single vectors tells by how much. So the search deepens until its result settles.
Status IndexQuery::FindForVectors(const IndexSearch& search, Query& query, int64_t k,
                                  SearchWork& work) {
  const int64_t available = search.view->indexed().count();
  const double recall = search.options->recall.value_or(kDefaultRecall);
  const bool deepens = !search.options->refine_factor;
  // One or two rows often stay as they are by chance, so more than that have to settle.
  constexpr int64_t kLeastSettling = 16;
  if (deepens) k = std::max(k, std::min(kLeastSettling, available));
  std::vector<RowId> reranked;
  found_.Reset(k);
  for (int64_t entries = 4 * k;; entries *= 4) {
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    ARROW_ASSIGN_OR_RAISE(const std::vector<Hit> rows, GatherRows(search, query, entries, work));
    const bool exhausted = entries >= search.view->index().count() || std::ssize(rows) >= available;
    if (std::ssize(rows) < k && !exhausted) continue;
    if (search.wants_estimates()) {
      for (const Hit& row : rows) found_.Offer(row);
      return Status::OK();
    }
    rows_.clear();
    for (const Hit& row : rows) {
      if (!std::binary_search(reranked.begin(), reranked.end(), row.row)) rows_.push_back(row.row);
    }
    ARROW_RETURN_NOT_OK(Rerank(search, query, work));
    int64_t settled = 0;
    for (const Hit& hit : found_.Sorted()) {
      settled += static_cast<int>(std::binary_search(reranked.begin(), reranked.end(), hit.row));
    }
    if (exhausted || !deepens || static_cast<double>(settled) >= recall * static_cast<double>(k)) {
      return Status::OK();
    }
    reranked.insert(reranked.end(), rows_.begin(), rows_.end());
    std::sort(reranked.begin(), reranked.end());
  }
}

Result<std::vector<Hit>> IndexQuery::GatherRows(const IndexSearch& search, Query& query,
                                                int64_t entries, SearchWork& work) {
  const VectorSpace& space = search.view->index().model().space();
  const Effort effort = ChooseEffort(search.view->index().table().calibration, search.shape,
                                     *search.options, entries);
  // Where a row is not among a vector's candidates, the worst of them stands in for it.
  struct Gain {
    float sum = 0;
    size_t vectors_seen = 0;
  };
  std::unordered_map<RowId, Gain> gains;
  float worst_sum = 0;
  for (size_t v = 0; v < query.num_vectors(); ++v) {
    ARROW_ASSIGN_OR_RAISE(const std::span<Candidate> candidates,
                          prober_.Collect(*search.view, query.InSpace(v), effort, work));
    if (candidates.empty()) continue;
    std::sort(candidates.begin(), candidates.end(),
              [](const Candidate& a, const Candidate& b) { return a.estimate < b.estimate; });
    const float worst = space.ToMetric(candidates.back().estimate);
    worst_sum += worst;
    for (const Candidate& candidate : candidates) {
      Gain& gain = gains[candidate.id >> space.entry_shift()];
      if (gain.vectors_seen <= v)
        gain = {gain.sum + worst - space.ToMetric(candidate.estimate), v + 1};
    }
  }
  std::vector<Hit> rows;
  rows.reserve(gains.size());
  for (const auto& [row, gain] : gains) rows.push_back({worst_sum - gain.sum, row});
  return rows;
}

}  // namespace pilum
