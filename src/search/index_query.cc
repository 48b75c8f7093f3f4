#include "search/index_query.h"

#include <unordered_map>

#include "base/interrupt.h"

namespace pilum {
namespace {

// The position signal is of this many of the nearest rows.
constexpr size_t kSignalRows = 8;

bool WantsEstimates(const IndexSearch& search) { return search.options->refine_factor == 0; }

// `positions` are the unstretched reaches of the nearest rows.
Signals MakeSignals(float kth_distance, float centroid_distance, std::span<const float> positions) {
  positions = positions.first(std::min(positions.size(), kSignalRows));
  double product = 1;
  for (const float position : positions) product *= position;
  return {kth_distance, centroid_distance, kth_distance - centroid_distance,
          static_cast<float>(std::log2(product)) / static_cast<float>(positions.size())};
}

// Half as many again as it takes of the `distances` to hold the few least. Among near-copies the
// order of the estimates is no guide, and this then keeps growing until it covers them all.
size_t SpreadOfNearest(std::span<const float> distances) {
  std::array<float, 9> least;
  const float limit =
      *(std::partial_sort_copy(distances.begin(), distances.end(), least.begin(), least.end()) - 1);
  const auto last =
      std::find_if(distances.rbegin(), distances.rend(), [&](float one) { return one < limit; });
  return (distances.rend() - last) * 3 / 2;
}

// In bytes of a scan.
double CostOf(const SearchWork& work, const IndexShape& shape) {
  constexpr double kQueryCost = 100e3;
  return kQueryCost + static_cast<double>(work.bytes_read) +
         static_cast<double>(work.rows_reranked) * (shape.rerank_cost() - shape.vector_bytes);
}

}  // namespace

Effort IndexSearch::EffortFor(int64_t other_k) const {
  if (other_k == k) return effort;
  const Effort usual = ChooseEffort(view->index().table().calibration, shape, *options, other_k);
  return cautious ? CautiousEffort(usual, shape) : usual;
}

Effort IndexSearch::With(const LearnedEffort& learned) const {
  const auto bounded = [&](double count) {
    // One more than k shows whether the cut falls among equal distances.
    return static_cast<size_t>(
        std::min(std::max(count, static_cast<double>(k + 1)), shape.entries));
  };
  Effort changed = effort;
  changed.reach = learned.reach;
  changed.stretched = CanStretch(view->index().table().calibration, shape);
  changed.caution = Caution::kNever;
  changed.min_entries = k;
  changed.depth = bounded(learned.depth);
  if (shape.has_beam) {
    changed.ef = bounded(std::ceil(learned.ef));
    changed.depth = std::min(changed.depth, changed.ef);
  }
  // The target would let some rows fail to find themselves, which saves too little to be worth it.
  if (learned.looks_up_rows && view->index().model().space().geometry() == Geometry::kL2) {
    changed.own_first = true;
    changed.depth = std::max(changed.depth, effort.depth);
    changed.ef = std::max(changed.ef, effort.ef);
  }
  return changed;
}

Observation Audit::ForNearest(size_t k) const {
  k = std::min(k, nearest.size());
  if (k == 0) return {.signals = {NAN, NAN, NAN, NAN}};
  Observation observation = {.signals = MakeSignals(nearest[k - 1].distance, centroid_distance,
                                                    std::span(position).first(k)),
                             .reach = {reach.data(), reach.data() + k},
                             .beam = {beam.data(), beam.data() + std::min(k, beam.size())}};
  for (size_t i = 0; i < k; ++i) observation.depth.push_back(static_cast<float>(nearest[i].depth));
  return observation;
}

// One search is enough, unless rows nearer than the range begins use up places, or the search began
// with fewer rows than are wanted. Each further one is for several times as many.
Status IndexQuery::Run(const IndexSearch& search, Query& query, NearestHits& hits, SearchWork& work,
                       Observation* observation) {
  const int64_t available = search.view->indexed().count();
  const auto wanted = static_cast<int64_t>(hits.k());
  const DistanceRange range = hits.range();
  // Pages keep what the earlier searches found, in their order, whatever later ones find.
  std::vector<Hit> paged;
  for (int64_t k = search.k;; observation = nullptr) {
    ARROW_RETURN_NOT_OK(observation != nullptr ? FindAndObserve(search, query, work, *observation)
                                               : Find(search, query, k, work));
    const std::span<const Hit> found = found_.Sorted();
    if (search.options->paged) {
      const auto next = paged.empty() ? found.begin()
                                      : std::upper_bound(found.begin(), found.end(), paged.back());
      paged.insert(paged.end(), next, found.end());
    }
    const std::span<const Hit> kept = search.options->paged ? paged : found;
    const int64_t too_near =
        std::partition_point(kept.begin(), kept.end(),
                             [&](const Hit& hit) { return hit.distance < range.lower; }) -
        kept.begin();
    if (too_near + wanted <= std::ssize(kept) || k >= available || std::ssize(found) < k ||
        found.back().distance >= range.upper) {
      for (const Hit& hit : kept) hits.Offer(hit);
      for (const Hit& hit : search.options->paged ? found : std::span<const Hit>()) {
        if (!std::binary_search(paged.begin(), paged.end(), hit)) hits.OfferLate(hit);
      }
      return Status::OK();
    }
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    k = std::min(available, too_near < k ? 4 * k : 8 * k);
  }
}

Status IndexQuery::Find(const IndexSearch& search, Query& query, int64_t k, SearchWork& work) {
  return search.column->type().multi ? FindForVectors(search, query, k, work)
                                     : FindForVector(search, query, search.EffortFor(k), work);
}

Status IndexQuery::FindAndObserve(const IndexSearch& search, Query& query, SearchWork& work,
                                  Observation& observation) {
  const double cost_before = CostOf(work, search.shape) - CostOf({}, search.shape);
  if (search.effort.caution == Caution::kAlways) {
    ARROW_ASSIGN_OR_RAISE(const Audit audit, RunAudit(search, query, search.k, work));
    observation = audit.ForNearest(search.k);
  } else {
    ARROW_RETURN_NOT_OK(FindForVector(search, query, search.effort, work));
    observation = {SignalsOfFound(search.view->index().model().space())};
  }
  observation.cost = CostOf(work, search.shape) - cost_before;
  return Status::OK();
}

Signals IndexQuery::SignalsOfFound(const VectorSpace& space) {
  const std::span<const Hit> found = found_.Sorted();
  if (found.empty()) return {NAN, NAN, NAN, NAN};
  std::array<float, kSignalRows> positions;
  const size_t count = std::min(found.size(), kSignalRows);
  for (size_t i = 0; i < count; ++i) {
    const auto at = std::find(rows_.begin(), rows_.end(), found[i].row) - rows_.begin();
    positions[i] = prober_.ReachOf(candidates_[at].probe, false);
  }
  return MakeSignals(found.back().distance, space.ToMetric(prober_.probes()[0].probe.distance),
                     std::span(positions).first(count));
}

Result<Audit> IndexQuery::RunAudit(const IndexSearch& search, Query& query, size_t least_k,
                                   SearchWork& work) {
  ARROW_RETURN_NOT_OK(FindForVector(search, query, search.effort, work));
  if (candidates_.empty()) return Audit();
  const VectorIndex& index = search.view->index();
  const bool stretched = CanStretch(index.table().calibration, search.shape);
  const std::vector<RankedEntry> ranked = RankExactly(candidates_, distances_);
  Audit audit = {
      .nearest = {ranked.data(), ranked.data() + std::min<size_t>(ranked.size(), search.k)},
      .centroid_distance = index.model().space().ToMetric(prober_.probes()[0].probe.distance)};
  for (const RankedEntry& entry : audit.nearest) {
    audit.reach.push_back(prober_.ReachOf(entry.probe, stretched));
    audit.position.push_back(prober_.ReachOf(entry.probe, false));
  }
  if (!search.shape.has_beam) return audit;
  Effort wide = search.effort;
  wide.caution = Caution::kNever;
  wide.reach = 1.001 * *std::max_element(audit.position.begin(), audit.position.end());
  wide.stretched = false;
  wide.min_entries = audit.nearest.size();
  wide.depth = ranked.size();
  wide.hidden = query.hidden();
  const BeamTrial trial = {query.InSpace(0),     wide,    ranked,
                           audit.nearest.size(), least_k, static_cast<uint64_t>(ranked[0].id)};
  ARROW_ASSIGN_OR_RAISE(audit.beam, MeasureBeamNeeds(*search.view, trial, prober_, work));
  return audit;
}

Status IndexQuery::FindForVector(const IndexSearch& search, Query& query, Effort effort,
                                 SearchWork& work) {
  constexpr int kMostTieAttempts = 3;
  const VectorSpace& space = search.view->index().model().space();
  effort.hidden = query.hidden();
  for (int attempt = 0;; ++attempt, effort.depth *= 4) {
    ARROW_ASSIGN_OR_RAISE(candidates_,
                          prober_.Collect(*search.view, query.InSpace(0), effort, work));
    found_.Reset(effort.k);
    const bool cut = candidates_.size() >= effort.depth;
    if (effort.caution == Caution::kAlways) {
      ARROW_ASSIGN_OR_RAISE(const bool sure, RerankUntilSure(search, query, effort, work));
      if (sure || !cut) return Status::OK();
      continue;
    }
    rows_.clear();
    float worst = -INFINITY;
    for (const Candidate& candidate : candidates_) {
      if (WantsEstimates(search)) found_.Offer({space.ToMetric(candidate.estimate), candidate.id});
      worst = std::max(worst, candidate.estimate);
      rows_.push_back(candidate.id);
    }
    if (WantsEstimates(search)) return Status::OK();
    ARROW_RETURN_NOT_OK(Rerank(search, query, work));
    // With lossless codes the cut can fall among rows at the k-th distance, and may have dropped
    // those with the lowest ids.
    const std::span<const Hit> found = found_.Sorted();
    const bool cut_among_ties =
        cut && !found.empty() && found.back().distance == space.ToMetric(worst);
    if (!cut_among_ties || search.options->refine_factor || effort.ef > 0 ||
        attempt == kMostTieAttempts) {
      return Status::OK();
    }
  }
}

// A candidate is a neighbour only if its estimate errs by more than it lies beyond the k-th
// distance. Those that are re-ranked first show how much estimates err, and so how many more to
// take.
Result<bool> IndexQuery::RerankUntilSure(const IndexSearch& search, Query& query,
                                         const Effort& effort, SearchWork& work) {
  constexpr size_t kSampled = 12;
  const VectorSpace& space = search.view->index().model().space();
  const double deviations = std::sqrt(-2 * std::log(std::clamp(effort.miss, 1e-6, 0.1)));
  const std::span<Candidate> all = candidates_;
  SortByEstimate(all);
  distances_.assign(all.size(), NAN);
  // Each round is a round trip, so the first takes as many as a usual search would. It also takes
  // some from all over the list: the best may be near-copies of one row, which all err alike.
  size_t wanted = std::min(std::max(effort.k + kSampled, effort.usual_depth), all.size());
  size_t done = 0;
  double error = 0;
  std::vector<size_t> places;
  while (done < wanted) {
    places.clear();
    for (size_t i = done; i < wanted; ++i) {
      if (std::isnan(distances_[i])) places.push_back(i);
    }
    const size_t in_order = places.size();
    const size_t step = CeilDiv(all.size(), kSampled);
    for (size_t i = wanted + step - 1; done == 0 && i < all.size(); i += step) places.push_back(i);
    rows_.clear();
    for (const size_t i : places) rows_.push_back(all[i].id);
    ARROW_RETURN_NOT_OK(Rerank(search, query, work));
    std::array<Baseline, 2> squares;  // of those in order, and of the others
    for (size_t j = 0; j < places.size(); ++j) {
      distances_[places[j]] = reader_.distances[j];
      squares[j < in_order ? 0 : 1].Add(
          std::pow(space.ToMetric(all[places[j]].estimate) - reader_.distances[j], 2));
    }
    if (done == 0) error = std::sqrt(std::max(squares[0].mean, squares[1].mean));
    done = wanted;
    const std::span<const Hit> found = found_.Sorted();
    const double bound = found.empty() ? INFINITY : found.back().distance + deviations * error;
    const auto may_matter = [&](const Candidate& one) {
      return space.ToMetric(one.estimate) <= bound;
    };
    const size_t within = std::partition_point(all.begin(), all.end(), may_matter) - all.begin();
    const size_t spread = std::min(SpreadOfNearest(std::span(distances_).first(done)), all.size());
    // The k-th distance falls as rows are re-ranked, so a far bound is approached in steps.
    wanted = std::max(std::min(within, 8 * done), spread);
  }
  candidates_ = all.first(done);
  distances_.resize(done);
  return wanted < all.size();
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

Status IndexQuery::Rerank(const IndexSearch& search, Query& query, SearchWork& work) {
  ARROW_ASSIGN_OR_RAISE(const int64_t bytes,
                        OfferRows(*search.column, rows_, {&query, 1}, {&found_, 1}, reader_));
  work.rows_reranked += std::ssize(rows_);
  work.bytes_read += bytes;
  return Status::OK();
}

}  // namespace pilum
