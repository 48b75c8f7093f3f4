#include "quantize/candidates.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/branchless_sort.h"
#include "kernels/kernels.h"

namespace pilum {
namespace {

constexpr size_t kWindowPerPlace = 24;
constexpr size_t kLeastWindow = 3072;
constexpr size_t kMostWindow = size_t{1} << 16;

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
  window_capacity_ = std::clamp<size_t>(kWindowPerPlace * limit, kLeastWindow, kMostWindow);
  window_.resize(window_capacity_ + 2 * kBlockRows);
  window_size_ = 0;
}

void Candidates::SiftWindow() {
  if (window_size_ == 0) return;
  std::fill_n(&window_[window_size_], kBlockStep, INFINITY);
  window_size_ = RoundUp(window_size_, kBlockStep);
  const float first_limit = limits_.Find(std::span(window_).first(window_size_), limit_ + 1);
  AddFromWindow(-INFINITY, first_limit);
  Tighten();
  if (threshold_ > first_limit) AddFromWindow(first_limit, threshold_);  // heaps have made room
  window_size_ = 0;
}

void Candidates::AddFromWindow(float from, float below) {
  sifted_.resize(window_.size());
  const size_t count =
      kernels().positions_below(window_.data(), window_size_, below, sifted_.data());
  for (const uint32_t at : std::span(sifted_).first(count)) {
    if (window_[at] >= from && window_[at] < threshold_)
      AddOrdinal(window_first_ + at, window_[at]);
  }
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
