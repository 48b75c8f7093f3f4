#include "search/index_query.h"

#include <unordered_map>

#include "base/interrupt.h"

namespace pilum {
namespace {

bool WantsEstimates(const IndexSearch& search) { return search.options->refine_factor == 0; }

}  // namespace

Status IndexQuery::Run(const IndexSearch& search, Query& query, NearestHits& hits,
                       SearchWork& work) {
  const int64_t available = search.view->indexed().count();
  const DistanceRange range = hits.range();
  // Rows nearer than the range begins use up places, so look for that many more.
  for (int64_t k = search.k;;) {
    ARROW_RETURN_NOT_OK(search.column->type().multi ? FindForVectors(search, query, k, work)
                                                    : FindForVector(search, query, k, work));
    const std::span<const Hit> found = found_.Sorted();
    const int64_t too_near =
        std::partition_point(found.begin(), found.end(),
                             [&](const Hit& hit) { return hit.distance < range.lower; }) -
        found.begin();
    if (too_near + search.k <= k || k >= available || std::ssize(found) < k ||
        found.back().distance >= range.upper) {
      for (const Hit& hit : found) hits.Offer(hit);
      return Status::OK();
    }
    k = std::min(available, too_near < k ? 2 * k + search.k : 8 * k);
  }
}

Status IndexQuery::FindForVector(const IndexSearch& search, Query& query, int64_t k,
                                 SearchWork& work) {
  const VectorIndex& index = search.view->index();
  const VectorSpace& space = index.model().space();
  Effort effort = k == search.k ? search.effort : ChooseEffort(index, *search.options, k);
  for (int attempt = 0;; ++attempt, effort.depth *= 4) {
    ARROW_ASSIGN_OR_RAISE(const std::span<Candidate> candidates,
                          prober_.Collect(*search.view, query.InSpace(0), effort, work));
    found_.Reset(k);
    rows_.clear();
    float worst = -INFINITY;
    for (const Candidate& candidate : candidates) {
      if (WantsEstimates(search)) found_.Offer({space.ToMetric(candidate.estimate), candidate.id});
      worst = std::max(worst, candidate.estimate);
      rows_.push_back(candidate.id);
    }
    if (WantsEstimates(search)) return Status::OK();
    ARROW_RETURN_NOT_OK(Rerank(search, query, work));
    // With lossless codes the cut can fall among rows at the k-th distance, and may have dropped
    // those with the lowest ids.
    const std::span<const Hit> found = found_.Sorted();
    const bool cut_among_ties = candidates.size() == effort.depth && !found.empty() &&
                                found.back().distance == space.ToMetric(worst);
    if (!cut_among_ties || search.options->refine_factor || effort.ef > 0 || attempt == 3) {
      return Status::OK();
    }
  }
}

// A row can be nearest overall without being nearest to any one of the query's vectors, and no
// calibration on single vectors tells by how much. So the search deepens until its result settles.
Status IndexQuery::FindForVectors(const IndexSearch& search, Query& query, int64_t k,
                                  SearchWork& work) {
  const int64_t available = search.view->indexed().count();
  const double recall = search.options->recall.value_or(kDefaultRecall);
  const bool deepens = !search.options->refine_factor;
  std::vector<RowId> reranked;
  found_.Reset(k);
  for (int64_t entries = 4 * k;; entries *= 4) {
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    ARROW_ASSIGN_OR_RAISE(const std::vector<Hit> rows, GatherRows(search, query, entries, work));
    const bool exhausted = entries >= search.view->index().count() || std::ssize(rows) >= available;
    if (std::ssize(rows) < k && !exhausted) continue;
    if (WantsEstimates(search)) {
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
  const Effort effort = ChooseEffort(search.view->index(), *search.options, entries);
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

Status IndexQuery::Rerank(const IndexSearch& search, Query& query, SearchWork& work) {
  ARROW_ASSIGN_OR_RAISE(const int64_t bytes,
                        OfferRows(*search.column, rows_, {&query, 1}, {&found_, 1}, reader_));
  work.rows_reranked += std::ssize(rows_);
  work.bytes_read += bytes;
  return Status::OK();
}

}  // namespace pilum
