// The orders in which a graph's nodes are inserted and worked on.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "subindex/hnsw_vectors.h"
#include "subindex/sub_index.h"

namespace pilum {

// All nodes in a random order, so that rows which arrive together do not share a batch. Each layer
// holds the first nodes in it. It depends on ids, so a merge moves few nodes between layers.
std::vector<uint32_t> InsertionOrder(std::span<const int64_t> ids, uint64_t seed);

// For each node, the first in `order` that has the same code: itself, unless it is a copy.
std::vector<uint32_t> FindOriginals(std::span<const uint32_t> order, const uint8_t* codes,
                                    size_t code_size);

// Reorders nodes so that those near each other tend to follow each other.
Status SortByLocality(std::span<uint32_t> nodes, const WorkingVectors& vectors, int threads);

}  // namespace pilum
