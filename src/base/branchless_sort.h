// std::nth_element and std::sort for a few hundred distinct values. These partition without
// branching, which on unordered values is several times faster.
#pragma once

#include <algorithm>
#include <utility>

namespace pilum {

// Moves the values below `limit` to the front, and returns their end.
template <typename T>
T* PartitionBelow(T* first, T* last, const T limit) {
  T* split = first;
  for (T* at = first; at != last; ++at) {
    const T value = *at;
    *at = *split;
    *split = value;
    split += static_cast<int>(value < limit);
  }
  return split;
}

// Partitions about the median of three, and returns where that is then.
template <typename T>
T* PartitionAboutPivot(T* first, T* last) {
  T* const middle = first + (last - first) / 2;
  T* const back = last - 1;
  const bool ascends = *first < *middle;
  T* const low = ascends ? first : middle;
  T* const high = ascends ? middle : first;
  T* const upper = *back < *high ? back : high;
  std::swap(*(*upper < *low ? low : upper), *back);
  T* const split = PartitionBelow(first, back, *back);
  std::swap(*split, *back);
  return split;
}

// Past this many partitions, the values are in an order that defeats the choice of pivots.
inline constexpr int kMostPivots = 64;

template <typename T>
void SelectNth(T* first, T* nth, T* last) {
  for (int pivots = 0; last - first > 3 && pivots < kMostPivots; ++pivots) {
    T* const split = PartitionAboutPivot(first, last);
    if (split == nth) return;
    first = split < nth ? split + 1 : first;
    last = split < nth ? last : split;
  }
  std::nth_element(first, nth, last);
}

template <typename T>
void SortDistinct(T* first, T* last, int pivots = 0) {
  for (; last - first > 4 && pivots < kMostPivots; ++pivots) {
    T* const split = PartitionAboutPivot(first, last);
    SortDistinct(first, split, pivots + 1);
    first = split + 1;
  }
  std::sort(first, last);
}

}  // namespace pilum
