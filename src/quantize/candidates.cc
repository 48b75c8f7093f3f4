#include "quantize/candidates.h"

#include <algorithm>
#include <utility>

namespace pilum {
namespace {

// std::nth_element for distinct keys. It partitions without branching, which on unordered keys is
// several times faster.
void SelectNth(Candidates::Key* first, Candidates::Key* nth, Candidates::Key* last) {
  for (int rounds = 0; last - first > 3 && rounds < 64; ++rounds) {
    Candidates::Key* middle = first + (last - first) / 2;
    Candidates::Key* back = last - 1;
    const Candidates::Key pivot =
        std::max(std::min(*first, *middle), std::min(std::max(*first, *middle), *back));
    std::swap(*(pivot == *first ? first : pivot == *middle ? middle : back), *back);
    Candidates::Key* split = first;
    for (Candidates::Key* at = first; at != back; ++at) {
      const Candidates::Key key = *at;
      *at = *split;
      *split = key;
      split += static_cast<int>(key < pivot);
    }
    std::swap(*split, *back);
    if (split == nth) return;
    first = split < nth ? split + 1 : first;
    last = split < nth ? last : split;
  }
  std::nth_element(first, nth, last);
}

}  // namespace

void Candidates::Reset(size_t limit) {
  limit_ = limit;
  keys_.resize(2 * limit + 16);
  size_ = 0;
  first_ordinal_ = 0;
  threshold_ = INFINITY;
}

void Candidates::Tighten() {
  if (size_ <= limit_) return;
  SelectNth(keys_.data(), keys_.data() + limit_ - 1, keys_.data() + size_);
  size_ = limit_;
  threshold_ = EstimateOf(keys_[limit_ - 1]);
}

}  // namespace pilum
