#include "quantize/candidates.h"

#include <algorithm>
#include <cstring>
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

// So many entries with one estimate are a heap. Fewer fit into the buffer beside `limit` others.
ptrdiff_t HeapSize(size_t limit) { return static_cast<ptrdiff_t>(limit) + 8; }

}  // namespace

void Candidates::Reset(size_t limit, bool sets_heaps_aside) {
  limit_ = limit;
  keys_.resize(2 * limit + 16);
  size_ = 0;
  first_ordinal_ = 0;
  threshold_ = INFINITY;
  sets_heaps_aside_ = sets_heaps_aside;
  heaps_.clear();
  set_aside_.clear();
}

void Candidates::Cut(bool spares_ties) {
  if (size_ <= limit_) return;
  Key* const first = keys_.data();
  Key* const nth = first + limit_ - 1;
  const Key newest = keys_[size_ - 1];
  SelectNth(first, nth, first + size_);
  Key* end = first + size_;  // of the keys that compete for the places
  if (sets_heaps_aside_) {
    // While a heap streams in, the newest entry is likely to be of it.
    const auto count_like = [&](Key one) {
      return std::count_if(first, end, [&](Key key) { return key >> 32 == one >> 32; });
    };
    const bool streams = newest >> 32 == *nth >> 32 || (newest < *nth && count_like(newest) > 1);
    if (streams || count_like(*nth) > 1) {
      const Key estimate = (streams ? newest : *nth) >> 32;
      Key* const ties = std::partition(first, end, [&](Key key) { return key >> 32 != estimate; });
      if (SetHeapAside(ties)) return Cut(spares_ties);
      // A threshold at their estimate would turn the rest of a heap away before it shows as one.
      if (spares_ties && end - ties < HeapSize(limit_)) end = ties;
      if (end <= nth) return;
      SelectNth(first, nth, end);
    }
  }
  const size_t spared = first + size_ - end;
  std::memmove(nth + 1, end, spared * sizeof(Key));
  size_ = limit_ + spared;
  threshold_ = EstimateOf(*nth);
  if (heaps_.empty()) return;
  std::erase_if(heaps_, [&](uint32_t estimate) { return estimate > *nth >> 32; });
  std::erase_if(set_aside_, [&](Key key) { return key >> 32 > *nth >> 32; });
}

// The keys from `heap` on have one estimate.
bool Candidates::SetHeapAside(Key* heap) {
  constexpr size_t kMostHeaps = 8;
  Key* const end = keys_.data() + size_;
  if (end - heap < HeapSize(limit_) || heaps_.size() == kMostHeaps) return false;
  std::sort(heap, end);
  set_aside_.insert(set_aside_.end(), heap, heap + limit_);
  heaps_.push_back(static_cast<uint32_t>(*heap >> 32));
  size_ = heap - keys_.data();
  return true;
}

}  // namespace pilum
