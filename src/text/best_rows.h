#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/row_set.h"

namespace pilum {

struct ScoredRow {
  float score = 0;
  RowId row = 0;

  // Best first, and ties by row id.
  bool operator<(const ScoredRow& other) const {
    return score != other.score ? score > other.score : row < other.row;
  }
};

// The k best of the rows offered, which come in order of their ids.
class BestRows {
 public:
  explicit BestRows(size_t k) : k_(k) {}  // at least 1

  // What a later row must exceed.
  double threshold() const { return threshold_; }

  void Offer(ScoredRow row) {
    if (!(row.score > threshold_)) return;
    if (rows_.size() == k_) {
      std::pop_heap(rows_.begin(), rows_.end());
      rows_.back() = row;
      std::push_heap(rows_.begin(), rows_.end());
    } else {
      rows_.push_back(row);
      if (rows_.size() < k_) return;
      std::make_heap(rows_.begin(), rows_.end());
    }
    threshold_ = rows_.front().score;
  }

  std::vector<ScoredRow> Finish() && {
    std::sort(rows_.begin(), rows_.end());
    return std::move(rows_);
  }

 private:
  size_t k_;
  double threshold_ = 0;
  std::vector<ScoredRow> rows_;  // once there are k, a heap with the worst on top
};

}  // namespace pilum
