// The first step of a query: the partitions to probe, in order.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ivf/vector_index.h"

namespace pilum {

struct RoutedProbe {
  Probe probe;
  // The cube of its squared distance over the first probe's, from 1 to 64 and never falling. It is
  // 1 under kDot, where distances have no such ratio.
  float stretch = 1;
};

// The partitions that have entries, about nearest first, ranked only as far as they are asked for.
// Serves one index on one thread.
class ProbeList {
 public:
  // For the scorer, see Routing::MakeRouter.
  explicit ProbeList(const VectorIndex& index, Scorer* of_rows = nullptr)
      : index_(index), router_(index.routing().MakeRouter(of_rows)) {}

  // `query` is in the index's space. For `own_first`, see Effort.
  void Start(const float* query, bool own_first);

  // Whether there is a probe of that number, counting from 0.
  bool Has(size_t number) {
    while (probes_.size() <= number) {
      if (!Extend()) return false;
    }
    return true;
  }

  // Those that Has has looked at.
  std::span<const RoutedProbe> probes() const { return probes_; }

 private:
  bool Extend();
  void Append(Probe probe);

  const VectorIndex& index_;
  std::unique_ptr<Router> router_;
  std::vector<RoutedProbe> probes_;
  int32_t own_ = -1;  // the partition that was put first
};

}  // namespace pilum
