#include "search/multi_vector_needs.h"

#include <algorithm>

namespace pilum {

void RoundRanks::Add(double depth, std::span<const Hit> best) {
  std::vector<Rank> ranks(std::min(best.size(), static_cast<size_t>(2 * depth)));
  for (size_t i = 0; i < ranks.size(); ++i) ranks[i] = {best[i].row, i + 1};
  std::sort(ranks.begin(), ranks.end(), [](Rank a, Rank b) { return a.row < b.row; });
  rankings_.push_back({depth, std::move(ranks)});
}

float RoundRanks::DepthNeededFor(RowId row, size_t k) const {
  double needed = 0;
  for (const auto& [depth, by_row] : rankings_) {
    const auto at =
        std::partition_point(by_row.begin(), by_row.end(), [&](Rank one) { return one.row < row; });
    // A row that is not listed takes the next round.
    const double rank =
        at != by_row.end() && at->row == row ? static_cast<double>(at->rank) : 2 * depth;
    if (rank > std::max(depth, static_cast<double>(k))) needed = std::max(needed, rank);
  }
  return static_cast<float>(needed);
}

}  // namespace pilum
