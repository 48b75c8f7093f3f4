// Choosing and changing the links of one node at a time.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "subindex/hnsw_graph.h"
#include "subindex/hnsw_vectors.h"
#include "subindex/hnsw_walk.h"

namespace pilum {

// Serves one thread. Editors may work at once on a graph if none reads the links that another
// changes.
class alignas(kCacheLine) LinkEditor {
 public:
  // `graph` is a view of `words`.
  LinkEditor(const Graph& graph, uint32_t* words, const WorkingVectors& vectors)
      : graph_(graph), words_(words), vectors_(vectors) {}

  // The nearest of the `present` nodes, nearest first. They include options.start.
  std::span<const Neighbour> FindNearest(uint32_t node, const WalkOptions& options,
                                         const std::vector<bool>& present);

  // Gives a node without links up to m of them, to some of `nearest`.
  void LinkNew(size_t layer, uint32_t node, std::span<const Neighbour> nearest);

  // Adds a link, and if there is no room, chooses again among all of them.
  void Add(size_t layer, uint32_t node, uint32_t to);

  // Adds links to up to `count` of the candidates, which may repeat or be linked already.
  void Refill(size_t layer, uint32_t node, std::span<const uint32_t> candidates, size_t count);

  // Makes a link in layer 0 from one of `nearest` to a node that none of them could reach. Whatever
  // they could reach before, they still can.
  void Attach(uint32_t node, std::span<const Neighbour> nearest);

  void Set(size_t layer, uint32_t node, std::span<const uint32_t> links);

 private:
  void RankCandidates(uint32_t node);  // sorts nodes_, and fills distances_
  void DropCoveredByFirst();
  void Choose(size_t count);  // moves candidates into chosen_

  const Graph& graph_;
  uint32_t* words_;
  const WorkingVectors& vectors_;
  Walker walker_;
  // The candidates, and their distances from the node at hand.
  Buffer<uint32_t> nodes_;
  Buffer<float> distances_;
  Buffer<float> between_;
  std::vector<std::pair<float, uint32_t>> ranked_;
  std::vector<uint32_t> chosen_;
};

}  // namespace pilum
