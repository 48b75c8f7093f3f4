#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/matrix.h"
#include "quantize/select.h"

namespace pilum {

// The entries with the lowest estimates among those scanned for one query. An entry is known by its
// ordinal: its position in its run, plus the sizes of the runs scanned before. Ties go to the lower
// ordinal. Reusable without allocating.
//
// A heap of copies has one estimate. It would take every place, and keep out nearer rows whose
// estimates err upwards. So heaps can be set aside: each then has `limit` places of its own.
class Candidates {
 public:
  // An estimate and an ordinal in one integer that sorts by both.
  using Key = uint64_t;

  static Key KeyOf(float estimate, uint32_t ordinal) {
    const auto bits = std::bit_cast<uint32_t>(estimate);
    return Key{(bits & kSign) != 0 ? ~bits : bits ^ kSign} << 32 | ordinal;
  }
  static float EstimateOf(Key key) {
    const auto bits = static_cast<uint32_t>(key >> 32);
    return std::bit_cast<float>((bits & kSign) != 0 ? bits ^ kSign : ~bits);
  }
  static uint32_t OrdinalOf(Key key) { return static_cast<uint32_t>(key); }

  void Reset(size_t limit, bool sets_heaps_aside = false);
  void BeginRun(uint32_t first_ordinal) { first_ordinal_ = first_ordinal; }

  size_t limit() const { return limit_; }

  // An estimate must be below this to matter. It may lag behind until Tighten.
  float threshold() const { return threshold_; }

  uint32_t OrdinalAt(uint32_t position) const { return first_ordinal_ + position; }

  void Add(uint32_t position, float estimate) { AddOrdinal(OrdinalAt(position), estimate); }
  void AddOrdinal(uint32_t ordinal, float estimate) {
    const Key key = KeyOf(estimate, ordinal);
    if (!heaps_.empty() && std::find(heaps_.begin(), heaps_.end(), key >> 32) != heaps_.end())
      return;
    keys_[size_++] = key;
    if (size_ == keys_.size()) Tighten();
  }

  // Until there is a threshold, the estimates of whole blocks can be written into a window.
  // Thousands are then sifted at once, which costs less than following the threshold down.
  // Returns room for a block whose first `count` estimates are those from this position on, or null
  // once there is a threshold. An infinite estimate is left out.
  float* Window(uint32_t position, size_t count) {
    if (window_size_ >= window_capacity_ || OrdinalAt(position) != window_first_ + window_size_) {
      SiftWindow();
      window_first_ = OrdinalAt(position);
    }
    if (threshold_ < INFINITY) return nullptr;
    return &window_[std::exchange(window_size_, window_size_ + count)];
  }

  // Drops all but the best `limit`, and the first entries of what may become a heap.
  void Tighten() { Cut(sets_heaps_aside_); }

  // The best `limit`, in no order.
  std::span<Key> Finish() {
    SiftWindow();
    Cut(false);
    return {keys_.data(), size_};
  }

  // After Finish: the first entries of the heaps that are as good as those.
  std::span<const Key> set_aside() const { return set_aside_; }

 private:
  void SiftWindow();
  void AddFromWindow(float from, float below);
  void Cut(bool spares_ties);
  bool SetHeapAside(Key* heap);

  static constexpr uint32_t kSign = 0x80000000;

  Buffer<Key> keys_;
  size_t size_ = 0;
  size_t limit_ = 0;
  uint32_t first_ordinal_ = 0;
  float threshold_ = INFINITY;
  bool sets_heaps_aside_ = false;
  std::vector<uint32_t> heaps_;  // their estimates, as in a key
  std::vector<Key> set_aside_;

  Buffer<float> window_;
  size_t window_capacity_ = 0;
  size_t window_size_ = 0;
  uint32_t window_first_ = 0;  // ordinal
  Buffer<uint32_t> sifted_;
  LimitFinder limits_;
};

}  // namespace pilum
