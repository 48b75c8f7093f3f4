// Telling the few points that lie absurdly far from the rest, such as a row with a corrupt value.
// Distances are computed about a middle, and one such point would drag that away from all others.
#pragma once

#include <vector>

#include "base/matrix.h"

namespace pilum {

// Of at least one value. It reorders them.
float LowerMedian(std::vector<float>& values);

// For each point: whether it is over a hundred times as far from the points' median as most are.
std::vector<bool> FindOutliers(Rows points, size_t dimension);

std::vector<float> MeanWithoutOutliers(Rows points, size_t dimension);

}  // namespace pilum
