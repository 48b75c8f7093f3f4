#include "search/needs.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/hash.h"

namespace pilum {
namespace {

// Which of the neighbours are matched by one of the ascending `ids`.
std::vector<bool> Matches(const BeamTrial& trial, std::span<const EntryId> ids) {
  std::vector<bool> matched(trial.num_neighbours);
  size_t match = 0;  // among entries at one distance, those found stand for the first
  for (size_t i = 0; i < trial.found.size(); ++i) {
    if (trial.found[i].distance != trial.found[match].distance) match = i;
    if (match >= matched.size()) break;
    if (!std::binary_search(ids.begin(), ids.end(), trial.found[i].id)) continue;
    matched[match] = true;
    match = std::min(match + 1, trial.found.size() - 1);
  }
  return matched;
}

}  // namespace

std::vector<RankedEntry> RankExactly(std::span<const Candidate> candidates,
                                     std::span<const float> distances) {
  std::vector<RankedEntry> ranked(candidates.size());
  uint32_t before = 0;   // outside heaps
  uint32_t in_heap = 0;  // of this one, so far
  for (size_t i = 0; i < candidates.size(); ++i) {
    const Candidate& candidate = candidates[i];
    const bool same_heap =
        candidate.in_heap && i > 0 && candidates[i - 1].estimate == candidate.estimate;
    in_heap = same_heap ? in_heap + 1 : 1;
    ranked[i] = {distances[i], candidate.id, candidate.probe, std::max(before + 1, in_heap)};
    before += static_cast<uint32_t>(!candidate.in_heap);
  }
  std::sort(ranked.begin(), ranked.end(), [](const RankedEntry& a, const RankedEntry& b) {
    return std::tie(a.distance, a.depth, a.id) < std::tie(b.distance, b.depth, b.id);
  });
  return ranked;
}

// Searches with ever wider beams. Each query has its own steps, so that together they give a smooth
// curve.
Result<std::vector<float>> MeasureBeamNeeds(const IndexView& view, const BeamTrial& trial,
                                            Prober& prober, SearchWork& work) {
  constexpr double kStep = 1.45;
  const auto widest = static_cast<float>(trial.wide.ef);
  std::vector<float> needs(trial.num_neighbours, widest);
  std::vector<EntryId> ids;
  Effort effort = trial.wide;
  size_t failed = trial.least_ef - 1;
  for (double width =
           static_cast<double>(trial.least_ef) * std::pow(kStep, Random(trial.seed).Unit());
       width < widest && std::count(needs.begin(), needs.end(), widest) > 0; width *= kStep) {
    effort.ef = static_cast<size_t>(width);
    effort.depth = std::min(effort.ef, trial.wide.depth);
    if (effort.ef == failed) continue;
    ARROW_ASSIGN_OR_RAISE(const std::span<const Candidate> candidates,
                          prober.Collect(view, trial.query, effort, work));
    ids.clear();
    for (const Candidate& candidate : candidates) ids.push_back(candidate.id);
    std::sort(ids.begin(), ids.end());
    // A wider beam can lose a neighbour again, to entries whose estimates flatter them.
    const std::vector<bool> matched = Matches(trial, ids);
    const float need = std::sqrt(static_cast<float>((failed + 1) * effort.ef));
    for (size_t j = 0; j < needs.size(); ++j) {
      needs[j] = matched[j] ? std::min(needs[j], need) : widest;
    }
    failed = effort.ef;
  }
  return needs;
}

}  // namespace pilum
