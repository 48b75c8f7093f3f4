#include "subindex/hnsw_links.h"

#include <algorithm>
#include <cfloat>
#include <tuple>
#include <utility>

namespace pilum {

std::span<const Neighbour> LinkEditor::FindNearest(uint32_t node, const WalkOptions& options,
                                                   const std::vector<bool>& present) {
  walker_.Walk(graph_, options, [&](std::span<const uint32_t> nodes, float* out) {
    vectors_.Prefetch(nodes);
    vectors_.Distances(node, nodes, out);
    for (size_t i = 0; i < nodes.size(); ++i) {
      out[i] = present[nodes[i]] ? std::min(FLT_MAX, out[i]) : INFINITY;
    }
  });
  return walker_.beam().nodes();
}

void LinkEditor::LinkNew(size_t layer, uint32_t node, std::span<const Neighbour> nearest) {
  nodes_.resize(nearest.size());
  distances_.resize(nearest.size());
  for (size_t i = 0; i < nearest.size(); ++i) {
    nodes_[i] = nearest[i].node;
    distances_[i] = nearest[i].distance;
  }
  chosen_.clear();
  Choose(graph_.degree(0) / 2);
  Set(layer, node, chosen_);
}

void LinkEditor::Add(size_t layer, uint32_t node, uint32_t to) {
  const std::span<const uint32_t> links = graph_.UsedLinks(layer, node);
  if (links.size() < graph_.degree(layer)) {
    words_[links.data() - words_ + links.size()] = to;
    return;
  }
  nodes_.assign(links.begin(), links.end());
  nodes_.push_back(to);
  RankCandidates(node);
  chosen_.clear();
  Choose(links.size());
  Set(layer, node, chosen_);
}

void LinkEditor::Refill(size_t layer, uint32_t node, std::span<const uint32_t> candidates,
                        size_t count) {
  const std::span<const uint32_t> links = graph_.UsedLinks(layer, node);
  chosen_.assign(links.begin(), links.end());
  nodes_.assign(candidates.begin(), candidates.end());
  std::sort(nodes_.begin(), nodes_.end());
  nodes_.erase(std::unique(nodes_.begin(), nodes_.end()), nodes_.end());
  std::erase_if(nodes_, [&](uint32_t other) {
    return other == node || std::find(links.begin(), links.end(), other) != links.end();
  });
  RankCandidates(node);
  Choose(links.size() + count);
  Set(layer, node, chosen_);
}

void LinkEditor::Attach(uint32_t node, std::span<const Neighbour> nearest) {
  const size_t degree = graph_.degree(0);
  for (const Neighbour& host : nearest) {
    if (graph_.UsedLinks(0, host.node).size() < degree) return Add(0, host.node, node);
  }
  // All are full, so the node goes into the middle of a link.
  const uint32_t displaced = std::exchange(words_[(nearest[0].node + 1) * degree - 1], node);
  const std::span<const uint32_t> links = graph_.UsedLinks(0, node);
  if (std::find(links.begin(), links.end(), displaced) != links.end()) return;
  words_[node * degree + std::min(links.size(), degree - 1)] = displaced;
}

void LinkEditor::Set(size_t layer, uint32_t node, std::span<const uint32_t> links) {
  uint32_t* first = words_ + (graph_.Links(layer, node).data() - words_);
  std::fill(std::copy(links.begin(), links.end(), first), first + graph_.degree(layer), kNoLink);
}

void LinkEditor::RankCandidates(uint32_t node) {
  distances_.resize(nodes_.size());
  vectors_.Prefetch(nodes_);
  vectors_.Distances(node, nodes_, distances_.data());
  ranked_.resize(nodes_.size());
  for (size_t i = 0; i < nodes_.size(); ++i) ranked_[i] = {distances_[i], nodes_[i]};
  std::sort(ranked_.begin(), ranked_.end());
  for (size_t i = 0; i < nodes_.size(); ++i) std::tie(distances_[i], nodes_[i]) = ranked_[i];
}

// Drops the first candidate, those that are clearly nearer to it than to the node, and its copies.
// Copies would otherwise fill each other's lists, and cut themselves off.
void LinkEditor::DropCoveredByFirst() {
  constexpr float kSlack = 1.1F;  // keeps a few more links (Subramanya et al., 2019)
  between_.resize(nodes_.size());
  vectors_.Distances(nodes_[0], std::span(nodes_).subspan(1), between_.data() + 1);
  size_t kept = 0;
  for (size_t i = 1; i < nodes_.size(); ++i) {
    nodes_[kept] = nodes_[i];
    distances_[kept] = distances_[i];
    kept += static_cast<size_t>(kSlack * between_[i] >= distances_[i]) &
            static_cast<size_t>(between_[i] > 0);
  }
  nodes_.resize(kept);
}

// The nearest candidates that lie in different directions.
void LinkEditor::Choose(size_t count) {
  while (!nodes_.empty() && chosen_.size() < count) {
    chosen_.push_back(nodes_[0]);
    if (chosen_.size() < count) DropCoveredByFirst();
  }
}

}  // namespace pilum
