#pragma once

#include <cstdint>

#include "subindex/hnsw_graph.h"
#include "subindex/sub_index.h"

namespace pilum {

struct GraphMemory {
  uint8_t* scratch = nullptr;  // WorkingVectors::RowBytes for each entry
  uint32_t* words = nullptr;
};

// Writes the entries' graph, which does not depend on input.threads. `previous` is the graph of
// input.previous_ids: its links are kept, unless most of its nodes are gone.
Status BuildGraph(const SubIndexSpec& spec, const Quantizer& quantizer, const BodyInput& input,
                  const Graph& previous, GraphMemory memory);

// The most that BuildGraph allocates.
size_t GraphListBytes(size_t count, size_t m);

}  // namespace pilum
