#include "search/route.h"

#include <algorithm>

#include "kernels/kernels.h"

namespace pilum {

void ProbeList::Start(const float* query, bool own_first) {
  router_->Start(query);
  probes_.clear();
  own_ = -1;
  // Under kDot a row is not its own nearest.
  const VectorSpace& space = index_.model().space();
  if (!own_first || space.geometry() == Geometry::kDot) return;
  index_.partitioner().Assign({&query, 1}, {&own_, 1});
  if (index_.SlotsOf(own_).empty()) return;
  const float* centroid = index_.table().partitions[own_].centroid.values.get();
  Append({own_, kernels().l2(query, centroid, space.dimension())});
}

bool ProbeList::Extend() {
  while (const Probe* next = router_->Next()) {
    if (next->partition == own_ || index_.SlotsOf(next->partition).empty()) continue;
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
