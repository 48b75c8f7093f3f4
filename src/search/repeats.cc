#include "search/repeats.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/branchless_sort.h"
#include "base/hash.h"

namespace pilum {

// About every other candidate is a repeat, so this does not branch on that.
void RepeatJoiner::Join(std::vector<Candidate>& candidates, size_t depth) {
  places_.assign(std::bit_ceil(4 * candidates.size() + 2), 0);
  const int shift = std::countl_zero(places_.size()) + 1;
  joined_.resize(candidates.size() + 1);
  joined_[0] = {0, INFINITY, UINT32_MAX};
  uint32_t count = 0;
  for (const Candidate& candidate : candidates) {
    joined_[0].id = candidate.id;  // so that a free place matches too
    size_t at = static_cast<uint64_t>(candidate.id) * kGoldenGamma >> shift;
    while (joined_[places_[at]].id != candidate.id) at = (at + 1) & (places_.size() - 1);
    const Candidate earlier = joined_[places_[at]];
    const auto is_new = static_cast<uint32_t>(places_[at] == 0);
    count += is_new;
    places_[at] += is_new * count;
    joined_[places_[at]] = {
        candidate.id, std::min(candidate.estimate, earlier.estimate),
        std::min(candidate.probe, earlier.probe),
        static_cast<bool>(static_cast<int>(candidate.in_heap) | static_cast<int>(earlier.in_heap))};
  }
  joined_.resize(count + 1);
  KeepBest(candidates, depth);
}

void RepeatJoiner::KeepBest(std::vector<Candidate>& candidates, size_t depth) {
  candidates.clear();
  keys_.clear();
  for (uint32_t i = 1; i < joined_.size(); ++i) {
    if (joined_[i].in_heap) {
      candidates.push_back(joined_[i]);
    } else {
      keys_.push_back(Candidates::KeyOf(joined_[i].estimate, i));
    }
  }
  if (keys_.size() > depth) {
    Candidates::Key* const first = keys_.data();
    SelectNth(first, first + depth - 1, first + keys_.size());
    keys_.resize(depth);
  }
  for (const Candidates::Key key : keys_) candidates.push_back(joined_[Candidates::OrdinalOf(key)]);
}

}  // namespace pilum
