// Decides how many partitions one query probes.
#pragma once

#include "search/effort.h"
#include "search/index_view.h"
#include "search/route.h"

namespace pilum {

class StopRule {
 public:
  StopRule(const Effort& effort, const IndexView& view, ProbeList& list);

  size_t probed() const { return probed_; }
  bool IsDone();

  // Whether the wave that is being fetched should hold a further probe, after `count` others.
  bool Wants(size_t count, size_t least);

  // Notes a probe whose partition has that many entries.
  void Count(size_t entries, size_t allowed);

 private:
  double Goal() const;
  bool GoesByReach() const;
  bool Reaches(size_t probe, double weight);

  const Effort& effort_;
  const IndexView& view_;
  ProbeList& list_;
  size_t probed_ = 0;
  double weight_ = 0;
  size_t allowed_ = 0;
  int64_t without_match_ = 0;
  bool displaced_ = false;  // see Effort::displaced_probes
};

}  // namespace pilum
