#include "search/route.h"

#include <algorithm>

namespace pilum {

void ProbeList::Start(const float* query) {
  router_->Start(query);
  probes_.clear();
}

bool ProbeList::Extend() {
  while (const std::optional<Probe> next = router_->Next()) {
    if (index_.SlotsOf(next->partition).empty()) continue;
    Append(*next);
    return true;
  }
  return false;
}

void ProbeList::Append(Probe probe) {
  constexpr float kMostRatio = 4;
  Prefetch(index_.SlotsOf(probe.partition).data(), 1);
  if (probes_.empty() || index_.model().space().geometry() == Geometry::kDot) {
    probes_.push_back({probe});
    return;
  }
  const float nearest = probes_[0].probe.distance;
  const bool bounded = nearest > 0 && probe.distance < kMostRatio * nearest;
  const float ratio = bounded ? probe.distance / nearest : kMostRatio;
  probes_.push_back({probe, std::max(probes_.back().stretch, ratio * ratio * ratio)});
}

}  // namespace pilum
