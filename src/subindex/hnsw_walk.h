// Best-first search of a graph, for queries and for building alike.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>

#include "base/matrix.h"
#include "quantize/quantizer.h"
#include "subindex/hnsw_graph.h"

namespace pilum {

struct Neighbour {
  float distance;
  uint32_t node : 31;
  uint32_t expanded : 1;
};

// The nearest nodes seen, nearest first, up to the `width`-th that the mask allows. The others
// stay, because the way to allowed nodes may lead through them.
class Beam {
 public:
  // Offer may be called while size() is below `capacity`.
  void Reset(size_t width, size_t capacity, RunMask mask) {
    if (nodes_.size() < capacity) nodes_.resize(capacity);
    width_ = width;
    mask_ = mask;
    size_ = allowed_ = next_ = 0;
    bound_ = INFINITY;
  }

  std::span<const Neighbour> nodes() const { return {nodes_.data(), size_}; }
  size_t size() const { return size_; }
  bool full() const { return allowed_ == width_; }
  float bound() const { return bound_; }

  // `distance` is below bound(). Returns whether the node is now the next to expand.
  bool Offer(uint32_t node, float distance) {
    Neighbour* nodes = nodes_.data();
    size_t at = size_++;
    for (; at > 0 && nodes[at - 1].distance > distance; --at) nodes[at] = nodes[at - 1];
    nodes[at] = {distance, node, 0};
    next_ = std::min(next_, at);
    allowed_ += static_cast<size_t>(Allows(mask_, node));
    if (allowed_ >= width_) Trim();
    return at == next_;
  }

  // The rank of the nearest node that is not expanded; at least size() if there is none.
  size_t Next() {
    while (next_ < size_ && nodes_[next_].expanded != 0) ++next_;
    return next_;
  }
  void MarkExpanded(size_t rank) { nodes_[rank].expanded = 1; }

  void ForgetExpansions() {
    for (size_t i = 0; i < size_; ++i) nodes_[i].expanded = 0;
    next_ = 0;
  }

 private:
  void Trim() {
    size_ -= allowed_ - width_;
    allowed_ = width_;
    while (!Allows(mask_, nodes_[size_ - 1].node)) --size_;
    bound_ = nodes_[size_ - 1].distance;
  }

  Buffer<Neighbour> nodes_;
  RunMask mask_ = nullptr;
  size_t width_ = 0;
  size_t size_ = 0;
  size_t allowed_ = 0;
  size_t next_ = 0;
  float bound_ = INFINITY;
};

struct WalkOptions {
  uint32_t start = 0;
  size_t layer = 0;  // the lowest one to search
  size_t width = 1;
  RunMask mask = nullptr;
  std::span<const uint32_t> hidden;  // nodes to go around
  // Beyond the nearest `least_width` nodes, only those below `bound` are expanded.
  float bound = INFINITY;
  size_t least_width = 1;
  size_t max_scored = SIZE_MAX;
};

// Serves one thread, and does not allocate once it is warm.
class Walker {
 public:
  // Descends greedily to the layer and searches it. score(nodes, out) gives distances, infinite for
  // nodes to leave out. Returns false if it gave up, at max_scored or among too many masked nodes.
  template <typename Score>
  bool Walk(const Graph& graph, const WalkOptions& options, const Score& score) {
    Begin(graph, options);
    Visit(graph, std::span(&options.start, 1), score);
    MarkSeen(options.hidden, graph.count());
    for (size_t layer = graph.num_layers(); layer-- > options.layer;) {
      const bool last = layer == options.layer;
      const size_t least_width = last ? options.least_width : 1;
      const float bound = last ? options.bound : -INFINITY;
      beam_.ForgetExpansions();
      for (size_t rank = beam_.Next(); rank < beam_.size(); rank = beam_.Next()) {
        const Neighbour next = beam_.nodes()[rank];
        if (rank >= least_width && next.distance >= bound) break;
        if (num_seen_ > options.max_scored || beam_.size() > max_beam_) return false;
        beam_.MarkExpanded(rank);
        ++num_expanded_;
        if (const size_t after = beam_.Next(); last && after < beam_.size()) {
          graph.PrefetchLinks(beam_.nodes()[after].node);
        }
        Visit(graph, graph.Links(layer, next.node), score);
      }
    }
    return true;
  }

  const Beam& beam() const { return beam_; }
  size_t num_scored() const { return num_seen_; }
  size_t num_expanded() const { return num_expanded_; }

 private:
  void Begin(const Graph& graph, const WalkOptions& options) {
    constexpr size_t kMaxMasked = 4096;  // an insertion shifts the beam, so a long one is slow
    for (size_t i = 0; i < num_seen_; ++i) seen_bits_[seen_[i] / 64] = 0;
    num_seen_ = num_expanded_ = 0;
    if (seen_bits_.size() * 64 < graph.count()) seen_bits_.resize(CeilDiv(graph.count(), 64), 0);
    distances_.resize(graph.degree(0));
    max_beam_ = options.width + (options.mask != nullptr ? kMaxMasked : 0);
    beam_.Reset(options.width, max_beam_ + graph.degree(0) + 1, options.mask);
  }

  // Returns the nodes that were not seen before.
  std::span<const uint32_t> MarkSeen(std::span<const uint32_t> nodes, size_t count) {
    if (seen_.size() < num_seen_ + nodes.size()) seen_.resize(2 * (num_seen_ + nodes.size()));
    uint32_t* fresh = seen_.data() + num_seen_;
    uint64_t* bits = seen_bits_.data();
    size_t size = 0;
    for (const uint32_t node : nodes) {
      if (node >= count) break;
      const uint64_t word = bits[node / 64];
      bits[node / 64] = word | uint64_t{1} << (node % 64);
      fresh[size] = node;
      size += (~word >> (node % 64)) & 1;
    }
    num_seen_ += size;
    return {fresh, size};
  }

  template <typename Score>
  void Visit(const Graph& graph, std::span<const uint32_t> nodes, const Score& score) {
    const std::span<const uint32_t> fresh = MarkSeen(nodes, graph.count());
    score(fresh, distances_.data());
    for (size_t i = 0; i < fresh.size(); ++i) {
      if (distances_[i] < beam_.bound() && beam_.Offer(fresh[i], distances_[i])) {
        graph.PrefetchLinks(fresh[i]);
      }
    }
  }

  Beam beam_;
  size_t max_beam_ = 0;
  std::vector<uint64_t> seen_bits_;
  Buffer<uint32_t> seen_;  // the set bits, so that clearing them costs no more than the walk
  size_t num_seen_ = 0;
  size_t num_expanded_ = 0;
  Buffer<float> distances_;
};

}  // namespace pilum
