#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <span>

#include "base/matrix.h"

namespace pilum {

// The entries with the lowest estimates among those scanned for one query. An entry is known by its
// ordinal: its position in its run, plus the sizes of the runs scanned before. Ties go to the lower
// ordinal. Reusable without allocating.
class Candidates {
 public:
  // An estimate and an ordinal in one integer that sorts by both.
  using Key = uint64_t;

  static float EstimateOf(Key key) {
    const auto bits = static_cast<uint32_t>(key >> 32);
    return std::bit_cast<float>((bits & kSign) != 0 ? bits ^ kSign : ~bits);
  }
  static uint32_t OrdinalOf(Key key) { return static_cast<uint32_t>(key); }

  void Reset(size_t limit);
  void BeginRun(uint32_t first_ordinal) { first_ordinal_ = first_ordinal; }

  size_t limit() const { return limit_; }

  // An estimate must be below this to matter. It may lag behind until Tighten.
  float threshold() const { return threshold_; }

  uint32_t OrdinalAt(uint32_t position) const { return first_ordinal_ + position; }

  void Add(uint32_t position, float estimate) { AddOrdinal(OrdinalAt(position), estimate); }
  void AddOrdinal(uint32_t ordinal, float estimate) {
    const auto bits = std::bit_cast<uint32_t>(estimate);
    const uint32_t ordered = (bits & kSign) != 0 ? ~bits : bits ^ kSign;
    keys_[size_++] = Key{ordered} << 32 | ordinal;
    if (size_ == keys_.size()) Tighten();
  }

  // Drops all but the best `limit`.
  void Tighten();

  // The best `limit`, in no order.
  std::span<Key> Finish() {
    Tighten();
    return {keys_.data(), size_};
  }

 private:
  static constexpr uint32_t kSign = 0x80000000;

  Buffer<Key> keys_;
  size_t size_ = 0;
  size_t limit_ = 0;
  uint32_t first_ordinal_ = 0;
  float threshold_ = INFINITY;
};

}  // namespace pilum
