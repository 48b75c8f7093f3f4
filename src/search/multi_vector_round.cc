#include "search/multi_vector_round.h"

#include <algorithm>
#include <cmath>

namespace pilum {
namespace {

// How a round shares out its work. Chosen on 5,000 passages of 100 token embeddings, so that
// estimating takes about as long as re-ranking.
struct RoundShape {
  // Rows that the first round re-ranks, for each that has to settle.
  double first_depth = 1.5;
  // Vectors in the re-ranked rows, for each entry that one of the query's vectors keeps.
  double vectors_per_kept = 8;
  double vectors_per_walked = 24;  // the same in a graph, where keeping an entry is dearer
  // The least and the most entries that are scanned for each that is kept.
  double least_scanned = 4;
  double most_scanned = 64;
  // From this share of the partitions on it scans them all, which later rounds need not repeat.
  double whole_scan_from = 0.25;
};
constexpr RoundShape kRoundShape;

// The times of a round's steps, as bytes of vectors that an exact search compares in as long. They
// are rough figures for AVX2 and 128 dimensions, and only decide when to finish exactly.
struct RoundCosts {
  double pair = 128;  // of vectors, beside their bytes
  double scanned = 32;
  double scanned_byte = 3;
  double kept = 2500;
  double walked = 15000;  // for each entry in a graph's beam
};
constexpr RoundCosts kRoundCosts;

}  // namespace

Round::Round(const PartitionTable& table, const IndexShape& shape, const SearchOptions& options,
             size_t settling, double miss)
    : shape_(&shape),
      options_(&options),
      row_length_(shape.entries /
                  static_cast<double>(table.covered.count() - table.skipped.count())),
      depth_(kRoundShape.first_depth * static_cast<double>(settling)) {
  const double vectors_per_kept =
      shape.has_beam ? kRoundShape.vectors_per_walked : kRoundShape.vectors_per_kept;
  kept_ = depth_ * std::max(row_length_ / vectors_per_kept, 1.0);
  if (shape.has_beam) kept_ = std::max(kept_, static_cast<double>(options.ef.value_or(0)));
  // A cautious search's second round is the first that can be the last. It probes at least as far
  // as a search for one vector would.
  const double calibrated =
      table.calibration.probes.EffortFor(static_cast<int64_t>(settling), miss);
  const double probes =
      std::max({1.0, calibrated / 2, kRoundShape.least_scanned * kept_ / partition_size()});
  probes_ = options.nprobes ? static_cast<double>(*options.nprobes)
                            : std::max(probes / shape.share,
                                       static_cast<double>(options.minimum_nprobes.value_or(1)));
}

Round Round::Doubled(int times) const {
  Round other = *this;
  other.depth_ = std::ldexp(depth_, times);
  other.kept_ = std::ldexp(kept_, times);
  if (!options_->nprobes) other.probes_ = std::ldexp(probes_, times);
  return other;
}

Round Round::ForDepth(double depth) const { return Doubled(std::ilogb(depth / depth_)); }

VectorEffort Round::effort() const {
  const bool whole =
      !options_->nprobes && probes_ > kRoundShape.whole_scan_from * shape_->partitions;
  const double probes = whole ? most_probes() : std::min(std::ceil(probes_), most_probes());
  const double allowed = shape_->has_beam ? 0 : probes * partition_size() * shape_->share;
  // One more than all entries shows that none was cut.
  const double kept =
      std::min(std::max(kept_, allowed / kRoundShape.most_scanned), shape_->entries + 1);
  return {static_cast<size_t>(probes), static_cast<size_t>(std::ceil(kept))};
}

bool Round::can_probe_further() const {
  return !options_->nprobes && static_cast<double>(effort().probes) < most_probes();
}

bool Round::Widen(const RowEstimates& found, size_t k) {
  if (static_cast<double>(found.rows.size()) >= std::max(depth_, static_cast<double>(k)))
    return false;
  const VectorEffort now = effort();
  const bool probes_more = static_cast<double>(now.probes) < most_probes() &&
                           (!options_->nprobes || (!found.cut && found.rows.size() < k));
  if (probes_more) probes_ *= 2;
  if (found.cut) kept_ = 2 * static_cast<double>(now.kept);
  return probes_more || found.cut;
}

bool Round::IsDearerThanExact(int64_t rows, bool has_estimates) const {
  const VectorEffort now = effort();
  const auto probes = static_cast<double>(now.probes);
  const auto kept = static_cast<double>(now.kept);
  const double entry = kRoundCosts.scanned + kRoundCosts.scanned_byte * shape_->scan_bytes;
  double estimating = probes * partition_size() * entry;
  if (shape_->has_beam) {
    estimating = std::min(estimating, probes * kept * kRoundCosts.walked / shape_->share);
  }
  estimating = has_estimates ? 0 : estimating + kept * kRoundCosts.kept;
  const double row = row_length_ * (shape_->vector_bytes + kRoundCosts.pair);
  // Earlier rounds have re-ranked about half of the depth.
  return estimating + depth_ / 2 * row > static_cast<double>(rows) * row / 2;
}

double Round::most_probes() const {
  return std::min(shape_->partitions,
                  static_cast<double>(options_->maximum_nprobes.value_or(INT64_MAX)));
}

}  // namespace pilum
