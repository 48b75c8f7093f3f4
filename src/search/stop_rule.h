// Decides how many partitions one query probes.
//
// A search goes as far as its effort's reach. A cautious one then looks at its results: it goes on
// until it has probed twice as far as any of its witnesses lay. Those are its k best candidates,
// and the best candidate of each of several partitions. Counting by partition keeps copies of one
// row from passing for many witnesses.
#pragma once

#include <span>
#include <vector>

#include "search/effort.h"
#include "search/index_view.h"
#include "search/route.h"
#include "search/scan.h"

namespace pilum {

// Reusable, and for one thread.
class StopRule {
 public:
  explicit StopRule(ProbeList& list) : list_(list) {}

  // Both must stay valid while the query runs.
  void Start(const Effort& effort, const IndexView& view);

  size_t probed() const { return positions_.size(); }
  bool IsDone();

  // Whether the wave that is being fetched should hold another probe after `count` of them. It
  // holds at least `least`, if there are so many.
  bool Wants(size_t count, size_t least);

  // Notes the next probe, whose partition has that many entries.
  void Count(size_t entries, size_t allowed);

  // Once it is done: whether the entries that it has counted were too few different ones.
  bool GoesOnForMore(size_t found);

  // Once it is done: whether the candidates so far call for more probes. It reorders them.
  bool GoesOnAfter(std::span<Candidate> candidates);

  // The least reach that takes a probe which was counted.
  float ReachOf(size_t probe, bool stretched) const {
    return positions_[probe] * (stretched ? list_.probes()[probe].stretch : 1);
  }

 private:
  bool Takes(size_t probe, double weight_before);
  double FarthestWitness(std::span<Candidate> candidates);

  ProbeList& list_;
  const Effort* effort_ = nullptr;
  const IndexView* view_ = nullptr;
  double usual_weight_ = 1;  // of a probe
  double weight_ = 0;        // of those so far
  size_t allowed_ = 0;
  size_t least_allowed_ = 0;
  bool cautious_ = false;
  double least_reach_ = 0;        // what the witnesses call for, without stretch
  std::vector<float> positions_;  // by probe: the weight before it, and a usual one's
  std::vector<bool> has_witness_;
  std::vector<float> best_positions_;
};

}  // namespace pilum
