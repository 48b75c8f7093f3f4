#include "search/effort.h"

#include <algorithm>
#include <cmath>

#include "index/sample.h"

namespace pilum {
namespace {

// How the misses that a recall target allows are shared out. They add up to at most the whole, so
// the target holds however they overlap.
struct MissShares {
  double probes;
  double beam;
  double depth;
};

MissShares SharesFor(const VectorIndex& index) {
  if (!index.model().has_beam()) return {0.9, 0, 0.1};
  return index.table().partitions.size() == 1 ? MissShares{0, 0.9, 0.1} : MissShares{0.3, 0.6, 0.1};
}

// Long vectors are dear to re-rank, so a scan then leaves more of the misses to the depth. On the
// few queries that a small index holds out, the cheapest shares would be those with the most luck.
MissShares CheapestScanShares(const VectorIndex& index, int64_t k, double miss) {
  constexpr double kCostOfScatteredByte = 2.5;  // times that of a byte of a run
  const Calibration& calibration = index.table().calibration;
  if (HeldOut(calibration.num_entries) < kMaxHeldOut) return SharesFor(index);
  const double probe_cost =
      static_cast<double>(index.count() * index.model().quantizer().scan_size()) /
      static_cast<double>(index.table().partitions.size());
  const double row_cost =
      kCostOfScatteredByte * static_cast<double>(index.model().space().type().vector_bytes());
  const auto cost = [&](const MissShares& shares) {
    return probe_cost * calibration.probes.EffortFor(k, miss * shares.probes) +
           row_cost * calibration.depth.EffortFor(k, miss * shares.depth);
  };
  return std::min({SharesFor(index), MissShares{0.8, 0, 0.2}, MissShares{0.65, 0, 0.35}},
                  [&](const MissShares& a, const MissShares& b) { return cost(a) < cost(b); });
}

// A whole number of probes, rounded up, leaves a margin that a reach lacks. So a reach aims higher,
// and is not used for a scan that costs little beside the rest of a query.
double ChooseReach(const VectorIndex& index, int64_t k, double miss, double probes) {
  constexpr double kMargin = 0.85;
  constexpr double kSmallScanBytes = 24e3;
  const EffortCurve& curve = index.table().calibration.reach;
  const double share = probes / static_cast<double>(index.table().partitions.size());
  const auto bytes = static_cast<double>(index.count() * index.model().quantizer().scan_size());
  return curve.empty() || share * bytes < kSmallScanBytes ? 0 : curve.EffortFor(k, kMargin * miss);
}

// The effort for rows of a far lower rank. Calibration never leaves a cluster that holds all of a
// query's neighbours, so there is also a floor, which rises as the effort curves' tails do.
double ChooseDisplacedProbes(const VectorIndex& index, int64_t k, double miss) {
  const auto partitions = static_cast<double>(index.table().partitions.size());
  const double calibrated = index.table().calibration.probes.EffortFor(2 * k + 200, miss);
  const double least =
      miss > 0 ? std::sqrt(partitions) * std::cbrt((1 - kDefaultRecall) / miss) : partitions;
  return std::min(std::max(calibrated, least), partitions);
}

}  // namespace

Effort ChooseEffort(const VectorIndex& index, const SearchOptions& options, int64_t k) {
  const Calibration& calibration = index.table().calibration;
  const auto entries = static_cast<double>(std::max<int64_t>(index.count(), 1));
  const auto partitions = static_cast<double>(index.table().partitions.size());
  const auto rows = static_cast<double>(k);
  const auto bounded = [&](double count) {
    return static_cast<size_t>(std::min(std::ceil(std::max(count, rows)), entries));
  };
  MissShares shares = SharesFor(index);

  // Effort that is given takes the place of the default target: the rest is chosen to match it.
  double miss = 1 - options.recall.value_or(kDefaultRecall);
  const std::optional<int64_t> given_probes =
      options.nprobes ? options.nprobes : options.minimum_nprobes;
  if (!options.recall && options.ef && shares.beam > 0) {
    miss = calibration.beam.MissAt(k, static_cast<double>(*options.ef)) / shares.beam;
  } else if (!options.recall && given_probes && shares.beam == 0) {
    const auto probes = static_cast<double>(*given_probes);
    const double implied =
        probes >= partitions ? 0 : calibration.probes.MissAt(k, probes) / shares.probes;
    miss = options.nprobes ? implied : std::min(miss, implied);
  } else if (shares.beam == 0 && !given_probes && !options.refine_factor) {
    shares = CheapestScanShares(index, k, miss);
  }

  Effort effort = {.weigh_probes = !options.nprobes,
                   .max_probes = options.maximum_nprobes.value_or(INT64_MAX),
                   .min_entries = bounded(rows)};
  if (options.nprobes) {
    effort.probes = static_cast<double>(*options.nprobes);
  } else {
    effort.probes = std::max(std::ceil(calibration.probes.EffortFor(k, miss * shares.probes)),
                             static_cast<double>(options.minimum_nprobes.value_or(1)));
    const auto calibrated = k <= static_cast<int64_t>(kCalibratedK.back());
    if (calibrated && !options.minimum_nprobes && effort.probes < partitions) {
      effort.reach = ChooseReach(index, k, miss * shares.probes, effort.probes);
    }
    effort.displaced_probes = ChooseDisplacedProbes(index, k, miss * shares.probes);
    // Beyond the calibrated k, the neighbours' own number may outgrow the extrapolation.
    if (!calibrated) effort.min_entries = bounded(3 * rows);
  }
  effort.probes = std::min(effort.probes, partitions);

  if (options.refine_factor) {
    effort.depth = bounded(rows * static_cast<double>(*options.refine_factor));
  } else {
    // One more than k shows whether the cut falls among equal distances.
    effort.depth = bounded(std::max(calibration.depth.EffortFor(k, miss * shares.depth), rows + 1));
  }
  if (shares.beam > 0) {
    const double ef = options.ef ? static_cast<double>(*options.ef)
                                 : calibration.beam.EffortFor(k, miss * shares.beam);
    // The beam is calibrated with all of it re-ranked, so no more depth than that is needed.
    if (!options.refine_factor) effort.depth = std::min(effort.depth, bounded(ef));
    effort.ef = std::max(bounded(ef), effort.depth);
  }
  return effort;
}

}  // namespace pilum
