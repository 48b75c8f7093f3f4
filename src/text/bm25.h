// Okapi BM25 (Robertson and Zaragoza, 2009), with the inverse frequency that is never negative.
#pragma once

#include <cmath>
#include <cstdint>

#include "text/postings.h"

namespace pilum {

class Bm25 {
 public:
  static constexpr double kSaturation = 1.2;    // k1
  static constexpr double kLengthShare = 0.75;  // b

  Bm25(int64_t num_texts, double average_length)
      : num_texts_(static_cast<double>(num_texts)),
        per_length_(static_cast<float>(kSaturation * kLengthShare / average_length)) {}

  // Of a term that `rows` rows have, and the query `count` times.
  float Weight(int64_t rows, int64_t count) const {
    const auto having = static_cast<double>(rows);
    const double rarity = std::log1p((num_texts_ - having + 0.5) / (having + 0.5));
    return static_cast<float>(rarity * (kSaturation + 1) * static_cast<double>(count));
  }

  // A row's score is the sum of these floats as a double. That is exact, and so the same in any
  // order, unless one term weighs a hundred million times as much as another.
  float Score(float weight, uint32_t count, uint32_t length) const {
    const auto times = static_cast<float>(count);
    return weight * times / (times + kBase + per_length_ * static_cast<float>(length));
  }

  // At least the Score of any document in the block, rounding included.
  float Bound(float weight, const BlockHead& head) const {
    constexpr float kSlack = 1.00001F;
    const float repeats =
        head.max_count == BlockHead::kUnbounded ? 0 : kBase / static_cast<float>(head.max_count);
    return kSlack * weight /
           (1 + repeats +
            per_length_ * static_cast<float>(head.min_ratio) / BlockHead::kRatioUnits);
  }

 private:
  static constexpr auto kBase = static_cast<float>(kSaturation * (1 - kLengthShare));

  double num_texts_;
  float per_length_;
};

}  // namespace pilum
