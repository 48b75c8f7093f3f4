// The stored form of an HNSW graph (Malkov and Yashunin, 2018).
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "base/matrix.h"

namespace pilum {

// Fills the unused end of a list of links. Readers stop at any value that is not a position.
inline constexpr uint32_t kNoLink = UINT32_MAX;

// How much of a row to ask for before scoring it. The processor follows a longer one by itself.
inline constexpr size_t kPrefetchBytes = 1024;

// A view of a graph's uint32 words. A node is known by its position in the run.
//
// Layer 0 has every node, with 2 m links each. Each higher layer has a sixteenth of the one below,
// and is its members in ascending order followed by m links for each. The shape thus follows from
// the count and m alone, and no word can lead a reader out of bounds.
class Graph {
 public:
  static constexpr size_t kMaxCount = size_t{1} << 31;

  Graph(size_t count, size_t m, const uint32_t* words = nullptr) : words_(words) {
    constexpr size_t kThinning = 16;
    layers_[0] = {.size = count, .degree = 2 * m};
    num_words_ = count * 2 * m;
    for (size_t size = count / kThinning; size > 1 && num_layers_ < layers_.size();
         size /= kThinning) {
      layers_[num_layers_++] = {size, m, num_words_, num_words_ + size};
      num_words_ += size * (1 + m);
    }
  }

  size_t count() const { return layers_[0].size; }
  size_t num_words() const { return num_words_; }
  size_t num_layers() const { return num_layers_; }
  size_t size(size_t layer) const { return layers_[layer].size; }
  size_t degree(size_t layer) const { return layers_[layer].degree; }

  // Where searches start. Every node can be reached from it in layer 0.
  uint32_t root() const { return num_layers_ > 1 ? Members(num_layers_ - 1)[0] : 0; }

  // Of a layer above 0.
  std::span<const uint32_t> Members(size_t layer) const {
    return {words_ + layers_[layer].members, layers_[layer].size};
  }

  // With the unused end. Empty if the node is not in the layer.
  std::span<const uint32_t> Links(size_t layer, uint32_t node) const {
    const Layer& shape = layers_[layer];
    size_t slot = node;
    if (layer > 0) {
      const std::span<const uint32_t> members = Members(layer);
      slot = 0;
      for (size_t left = members.size(); left > 1; left -= left / 2) {
        slot += members[slot + left / 2] <= node ? left / 2 : 0;
      }
      if (members[slot] != node) return {};
    }
    return {words_ + shape.links + slot * shape.degree, shape.degree};
  }

  // Without the unused end.
  std::span<const uint32_t> UsedLinks(size_t layer, uint32_t node) const {
    const std::span<const uint32_t> links = Links(layer, node);
    return {links.begin(),
            std::find_if(links.begin(), links.end(), [&](uint32_t to) { return to >= count(); })};
  }

  // Of layer 0.
  void PrefetchLinks(uint32_t node) const {
    Prefetch(words_ + node * degree(0), degree(0) * sizeof(uint32_t));
  }

 private:
  struct Layer {
    size_t size = 0;
    size_t degree = 0;
    size_t members = 0;  // offsets, in words
    size_t links = 0;
  };

  const uint32_t* words_;
  std::array<Layer, 8> layers_;
  size_t num_layers_ = 1;
  size_t num_words_ = 0;
};

}  // namespace pilum
