// Joins a ranking by vectors and one by words, by reciprocal rank (Cormack, Clarke and Büttcher,
// 2009). It needs no common scale for distances and scores.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "search/merge.h"
#include "text/best_rows.h"

namespace pilum {

// A row of a retrieval's result. NaN stands for what is not known.
struct RankedRow {
  RowId row = 0;
  float distance = NAN;
  float score = NAN;
};

// Each row scores the sum of 1 / (60 + rank), with ranks from 1. A weight other than a half shifts
// that between the two. Best first, and ties by row id.
std::vector<RankedRow> FuseRanks(std::span<const Hit> nearest, std::span<const ScoredRow> matching,
                                 double text_weight);

}  // namespace pilum
