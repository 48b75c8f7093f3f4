// Hartigan's method for k-means: a row moves if that lowers the loss once both centroids follow.
//
// With some dozens of rows to a centroid in many dimensions, Lloyd's passes stall at once, because
// every row has drawn its own centroid towards itself. This method discounts that pull.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/matrix.h"
#include "base/status.h"

namespace pilum {

// By centroid, those that its rows may belong to, itself among them. A centroid with none is fixed:
// it stays where it is, and may take rows but gives up none that it had at the start.
using Rivals = std::vector<std::vector<int32_t>>;

// Improves the labels, and leaves each centroid that is not fixed at the mean of its rows. The
// result does not depend on threads.
Status RefineByHartigan(Rows rows, const Rivals& rivals, int threads, std::span<int32_t> labels,
                        Matrix& centroids);

}  // namespace pilum
