#include "search/fusion.h"

#include <algorithm>

namespace pilum {

std::vector<RankedRow> FuseRanks(std::span<const Hit> nearest, std::span<const ScoredRow> matching,
                                 double text_weight) {
  constexpr double kRankOffset = 60;  // the paper's; a lower one favours each ranking's very first
  const auto share = [&](size_t i, double weight) {
    return static_cast<float>(2 * weight / (kRankOffset + static_cast<double>(i + 1)));
  };
  std::vector<RankedRow> rows;
  rows.reserve(nearest.size() + matching.size());
  for (size_t i = 0; i < nearest.size(); ++i)
    rows.push_back({nearest[i].row, nearest[i].distance, share(i, 1 - text_weight)});
  std::ranges::sort(rows, {}, &RankedRow::row);
  const std::span<RankedRow> by_id = rows;
  for (size_t i = 0; i < matching.size(); ++i) {
    const auto same = std::ranges::lower_bound(by_id, matching[i].row, {}, &RankedRow::row);
    if (same != by_id.end() && same->row == matching[i].row) {
      same->score += share(i, text_weight);
    } else {
      rows.push_back({matching[i].row, NAN, share(i, text_weight)});
    }
  }
  std::ranges::sort(rows, std::less<>(), [](const RankedRow& row) {
    return ScoredRow{row.score, row.row};
  });
  return rows;
}

}  // namespace pilum
