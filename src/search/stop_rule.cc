#include "search/stop_rule.h"

#include <cmath>

namespace pilum {
namespace {

// Whether under half as many entries are allowed as `share` would give, and not by chance.
bool IsMostlyHidden(size_t entries, size_t allowed, double share) {
  constexpr double kStandardErrors = 3;
  const double expected = share * static_cast<double>(entries);
  const double lack = expected - static_cast<double>(allowed);
  return lack > expected / 2 && lack > kStandardErrors * std::sqrt(expected * (1 - share));
}

}  // namespace

StopRule::StopRule(const Effort& effort, const IndexView& view, ProbeList& list)
    : effort_(effort), view_(view), list_(list) {}

bool StopRule::IsDone() {
  if (static_cast<int64_t>(probed_) >= effort_.max_probes) return true;
  if (allowed_ < effort_.min_entries) return false;
  return GoesByReach() ? !Reaches(probed_, weight_) : weight_ >= Goal();
}

bool StopRule::Wants(size_t count, size_t least) {
  if (static_cast<int64_t>(probed_ + count) >= effort_.max_probes) return false;
  // What a probe can be expected to weigh, erring towards a single wave.
  const double each = effort_.weigh_probes && view_.masked() ? view_.share() / 1.2 : 1;
  const auto before = static_cast<double>(count);
  const bool more =
      count < least || (GoesByReach() ? Reaches(probed_ + count, weight_ + before * each)
                                      : before < (Goal() - weight_) / each);
  return more && list_.Has(probed_ + count);
}

void StopRule::Count(size_t entries, size_t allowed) {
  if (probed_++ == 0) displaced_ = IsMostlyHidden(entries, allowed, view_.share());
  allowed_ += allowed;
  without_match_ += static_cast<int>(allowed == 0);
  weight_ += effort_.weigh_probes ? static_cast<double>(allowed) / static_cast<double>(entries) : 1;
}

// The weight to reach. Passing many partitions without a match means that the query lies far
// from the matches, and from afar its neighbours are spread over more partitions.
double StopRule::Goal() const {
  const double least = displaced_ ? effort_.displaced_probes : 0;
  if (without_match_ == 0 || !effort_.weigh_probes) return std::max(effort_.probes, least);
  const double widening = std::sqrt(1 + 2 * static_cast<double>(without_match_) / effort_.probes);
  return std::max(effort_.probes * std::min(4.0, widening), least);
}

// Reach was calibrated with all rows allowed, and says little where many are not.
bool StopRule::GoesByReach() const {
  constexpr double kLeastShare = 0.7;
  return effort_.reach > 0 && view_.share() >= kLeastShare && !displaced_ &&
         weight_ >= kLeastShare * static_cast<double>(probed_);
}

// Whether a probe is within reach, after others of that weight.
bool StopRule::Reaches(size_t probe, double weight) {
  return list_.Has(probe) &&
         static_cast<float>(weight + 1) * list_.probes()[probe].stretch <= effort_.reach;
}

}  // namespace pilum
