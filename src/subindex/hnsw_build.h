#pragma once

#include <cstdint>

#include "subindex/hnsw_graph.h"
#include "subindex/sub_index.h"

namespace pilum {

// The words of the entries' graph, which do not depend on input.threads. `previous` is the graph of
// input.previous_ids: its links are kept, unless most of its nodes are gone.
Result<Buffer<uint32_t>> BuildGraph(const SubIndexSpec& spec, const Quantizer& quantizer,
                                    const BodyInput& input, const Graph& previous);

// The most memory that takes, besides its result.
size_t GraphScratchBytes(const SubIndexSpec& spec, size_t count);

}  // namespace pilum
