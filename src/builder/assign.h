// The home partitions of vectors that are in no dataset.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ivf/model.h"
#include "partition/partitioner.h"

namespace pilum {

// See IndexModel::Assign. `partitioner` is that of the model's centroids.
Result<std::vector<int32_t>> AssignVectors(const Model& model, const Partitioner& partitioner,
                                           std::span<const float> values, int64_t values_per_vector,
                                           int threads);

}  // namespace pilum
