// Searching an index whose rows, like its queries, are lists of vectors.
//
// Rows are ranked by estimates, and the best are re-ranked exactly. A row can be nearest overall
// without being nearest to any one of the query's vectors, and no calibration on single vectors
// tells by how much. So a cautious search goes in rounds of twice the effort, until its results
// have settled. As an audit it shows the gauge which one round is enough for such queries.
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/parallel.h"
#include "search/index_query.h"
#include "search/multi_vector_needs.h"
#include "search/multi_vector_round.h"

namespace pilum {
namespace {

// When a cautious search ends. Set on token embeddings and on generated rows: random, in groups of
// near-copies, and under dot of very unequal lengths.
struct SettlingPolicy {
  // The last round may have added this share of the rows that the target lets go.
  double added_share = 0.5;
  // Each round also re-ranks so many rows from beyond its depth, up to `sample_span` times as far
  // down the ranking. The rows within it may be near-copies, whose estimates all err alike.
  int sample_rows = 12;
  double sample_span = 8;
  // Other rows may err by so many standard deviations more favourably than any that is re-ranked.
  double error_margin = 2;
};
constexpr SettlingPolicy kSettlingPolicy;

RowSet RowsOf(std::span<const Hit> hits) {
  std::vector<RowId> rows(hits.size());
  for (size_t i = 0; i < hits.size(); ++i) rows[i] = hits[i].row;
  return RowSet::FromUnsorted(std::move(rows));
}

// The rows that a cautious round of that depth looks at, from all that are `ranked`.
RowSet RowsWithSample(std::span<const Hit> ranked, double depth) {
  std::vector<RowId> sample;
  for (int i = 1; i <= kSettlingPolicy.sample_rows; ++i) {
    const double share = static_cast<double>(i) / kSettlingPolicy.sample_rows;
    const auto at = static_cast<size_t>(depth * std::pow(kSettlingPolicy.sample_span, share)) - 1;
    if (at < ranked.size()) sample.push_back(ranked[at].row);
  }
  return RowsOf(ranked.first(std::min(static_cast<size_t>(depth), ranked.size())))
      .Union(RowSet::FromUnsorted(std::move(sample)));
}

// How little an exact distance may exceed its row's estimate by, going by those that are known.
double LeastError(std::span<const Hit> estimates, std::span<const Hit> exact) {
  std::vector<Hit> by_row(exact.begin(), exact.end());
  std::sort(by_row.begin(), by_row.end(), [](Hit a, Hit b) { return a.row < b.row; });
  double least = INFINITY;
  Baseline errors;
  for (const Hit& estimate : estimates) {
    const auto at = std::partition_point(by_row.begin(), by_row.end(),
                                         [&](Hit one) { return one.row < estimate.row; });
    if (at == by_row.end() || at->row != estimate.row) continue;
    const double error = at->distance - estimate.distance;
    least = std::min(least, error);
    errors.Add(error);
  }
  return least - kSettlingPolicy.error_margin * errors.deviation();
}

// One query's search for its nearest k rows. Each way of searching leaves at least those in
// `found`.
class RoundSearch {
 public:
  RoundSearch(const IndexSearch& search, Query& query, size_t k, RowEstimator& estimator,
              RowReader& reader, NearestHits& found, SearchWork& work)
      : search_(search),
        query_(query),
        estimator_(estimator),
        reader_(reader),
        found_(found),
        work_(work),
        k_(k),
        miss_(1 - search.options->recall.value_or(kDefaultRecall)),
        settling_(std::max(k, NumWitnesses(miss_))),
        first_(search.view->index().table(), search.shape, *search.options, settling_, miss_),
        left_(search.view->indexed()) {}

  // One round, of a depth that the gauge has learned.
  Status AtDepth(double depth) {
    depth = std::max(depth, static_cast<double>(k_));
    Round round = first_.ForDepth(depth);
    found_.Reset(k_);
    ARROW_ASSIGN_OR_RAISE(const bool pays, Estimate(round));
    return Rerank(pays ? RowsOf(Best(depth)) : left_, found_);
  }

  // One round, which is at least as wide as a cautious search's second.
  Status WithRefineFactor(int64_t factor) {
    const double depth = std::min(static_cast<double>(k_) * static_cast<double>(factor),
                                  static_cast<double>(left_.count()));
    Round round = first_.ForDepth(2 * std::max(depth, first_.depth()));
    found_.Reset(k_);
    ARROW_RETURN_NOT_OK(Estimate(round));
    if (factor > 0) return Rerank(RowsOf(Best(depth)), found_);
    for (const Hit& row : estimates_.rows) found_.Offer(row);
    return Status::OK();
  }

  Status Cautiously(double least_depth = 0, RoundRanks* ranks = nullptr) {
    found_.Reset(settling_);
    RowSet of_first;  // it is read with the second round's rows, which saves round trips
    size_t probes_before = 0;
    for (int number = 0; !left_.empty(); ++number) {
      Round round = first_.Doubled(number);
      ARROW_ASSIGN_OR_RAISE(const bool pays, Estimate(round));
      if (!pays) return Rerank(left_, found_);
      const std::span<const Hit> ranked = Ranked(kSettlingPolicy.sample_span * round.depth());
      if (ranks != nullptr) ranks->Add(round.depth(), ranked);
      const size_t probes = round.effort().probes;
      const bool went_further =
          probes > std::exchange(probes_before, probes) || !round.can_probe_further();
      if (number == 0) {
        of_first = RowsOf(ranked.first(CountFor(round.depth())));
        continue;
      }
      ARROW_ASSIGN_OR_RAISE(const bool settled,
                            RerankAndJudge(ranked, round.depth(), std::exchange(of_first, {})));
      if (settled && went_further && round.depth() >= least_depth) break;
    }
    return Status::OK();
  }

  // Returns the depth that each of the nearest rows needed.
  Result<std::vector<float>> Audit(double least_depth) {
    RoundRanks ranks;
    ARROW_RETURN_NOT_OK(Cautiously(least_depth, &ranks));
    for (int number = -1; first_.Doubled(number + 1).depth() > static_cast<double>(k_); --number) {
      Round round = first_.Doubled(number);
      ARROW_ASSIGN_OR_RAISE(const bool pays, Estimate(round));
      if (pays) ranks.Add(round.depth(), Ranked(2 * round.depth()));
    }
    const std::span<const Hit> nearest = found_.Sorted();
    std::vector<float> needs(std::min(k_, nearest.size()));
    for (size_t i = 0; i < needs.size(); ++i) needs[i] = ranks.DepthNeededFor(nearest[i].row, k_);
    return needs;
  }

  // Distances are means over the query's vectors. Their number takes the place of the reach.
  Signals SignalsOfFound() {
    const std::span<const Hit> nearest = found_.Sorted();
    const auto vectors = static_cast<float>(query_.num_vectors());
    const float kth = nearest.size() < k_ ? NAN : nearest[k_ - 1].distance / vectors;
    const float centroid = estimates_.centroid_distance / vectors;
    return {kth, centroid, kth - centroid, std::log2(vectors)};
  }

 private:
  // False if an exact search is the better way. It may widen the round.
  Result<bool> Estimate(Round& round) {
    const SearchOptions& options = *search_.options;
    const bool may_be_exact =
        !options.nprobes && !options.maximum_nprobes && !options.refine_factor;
    const int64_t available = search_.view->indexed().count();
    do {
      const VectorEffort effort = round.effort();
      const bool known = effort == estimated_with_;
      if (may_be_exact && round.IsDearerThanExact(available, known)) return false;
      if (known) continue;
      ARROW_ASSIGN_OR_RAISE(estimates_, estimator_.Estimate(*search_.view, query_, effort, work_));
      estimated_with_ = effort;
    } while (std::ssize(estimates_.rows) < available && round.Widen(estimates_, k_));
    return true;
  }

  // Re-ranks a round's rows, and those of the round before that are `unread`. Returns whether the
  // results have settled: the round has added next to nothing to the best rows, and no row beyond
  // its depth would be among the nearest k, even with a favourable error.
  Result<bool> RerankAndJudge(std::span<const Hit> ranked, double depth, const RowSet& unread) {
    const RowSet rows = RowsWithSample(ranked, depth).Union(unread).Intersect(left_);
    if (rows.empty()) return true;
    NearestHits of_round;
    of_round.Reset(rows.count());
    ARROW_RETURN_NOT_OK(Rerank(rows, of_round));
    const std::span<const Hit> hits = of_round.Sorted();
    for (const Hit& hit : hits) found_.Offer(hit);
    const std::span<const Hit> nearest = found_.Sorted();
    // Rows that tie with the last count too: a better row may lie behind a heap of copies.
    const auto added = std::count_if(hits.begin(), hits.end(), [&](const Hit& hit) {
      return hit.distance <= nearest.back().distance && !unread.Contains(hit.row);
    });
    const double allowed = kSettlingPolicy.added_share * miss_ * static_cast<double>(settling_);
    if (static_cast<double>(added) > allowed) return false;
    const size_t beyond = CountFor(depth);
    if (beyond == ranked.size() || nearest.size() < k_) return true;
    return ranked[beyond].distance + LeastError(ranked, hits) >= nearest[k_ - 1].distance;
  }

  size_t CountFor(double depth) const {
    return static_cast<size_t>(std::min(depth, static_cast<double>(estimates_.rows.size())));
  }

  // The rows with the best estimates, in no order.
  std::span<Hit> Best(double depth) const {
    const std::span<Hit> rows = estimates_.rows;
    const size_t count = CountFor(depth);
    std::nth_element(rows.data(), rows.data() + count, rows.data() + rows.size());
    return rows.first(count);
  }

  std::span<const Hit> Ranked(double depth) const {
    const std::span<Hit> best = Best(depth);
    std::sort(best.begin(), best.end());
    return best;
  }

  Status Rerank(const RowSet& rows, NearestHits& hits) {
    ARROW_ASSIGN_OR_RAISE(const int threads, ResolveThreads(search_.options->num_threads));
    ARROW_ASSIGN_OR_RAISE(const int64_t bytes, OfferRowSet(*search_.column, rows, {&query_, 1},
                                                           {&hits, 1}, reader_, threads));
    work_.rows_reranked += rows.count();
    work_.bytes_read += bytes;
    left_ = left_.Subtract(rows);
    return Status::OK();
  }

  const IndexSearch& search_;
  Query& query_;
  RowEstimator& estimator_;
  RowReader& reader_;
  NearestHits& found_;
  SearchWork& work_;
  size_t k_;
  double miss_;
  size_t settling_;  // a few rows often stay as they are by chance, so this may be more than k
  Round first_;
  RowSet left_;  // the rows that have not been re-ranked
  RowEstimates estimates_;
  std::optional<VectorEffort> estimated_with_;
};

}  // namespace

Status IndexQuery::FindForVectors(const IndexSearch& search, Query& query, int64_t k,
                                  SearchWork& work, Observation* observation) {
  if (estimator_ == nullptr) estimator_ = std::make_unique<RowEstimator>(search.view->index());
  RoundSearch rounds(search, query, k, *estimator_, reader_, found_, work);
  if (const auto factor = search.options->refine_factor) return rounds.WithRefineFactor(*factor);
  if (observation == nullptr) return rounds.Cautiously();
  // The gauge learns the scale of rounds as the reach, and has no other effort to learn.
  *observation = {};
  if (search.effort.caution == Caution::kAlways) {
    ARROW_ASSIGN_OR_RAISE(observation->reach, rounds.Audit(search.effort.reach));
    observation->depth.assign(observation->reach.size(), 0);
  } else {
    ARROW_RETURN_NOT_OK(rounds.AtDepth(search.effort.reach));
  }
  observation->signals = rounds.SignalsOfFound();
  return Status::OK();
}

}  // namespace pilum
