#include "subindex/hnsw_order.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/hash.h"
#include "base/parallel.h"
#include "subindex/hnsw_graph.h"

namespace pilum {
namespace {

// Puts the half of the nodes that leans most towards the first of them before the half that leans
// towards the last.
void Bisect(std::span<uint32_t> nodes, const WorkingVectors& vectors) {
  constexpr size_t kStep = 8;
  std::vector<std::pair<float, uint32_t>> leanings(nodes.size());
  std::array<float, kStep> to_first;
  std::array<float, kStep> to_last;
  for (size_t at = 0; at < nodes.size(); at += kStep) {
    const std::span<const uint32_t> some = nodes.subspan(at, std::min(kStep, nodes.size() - at));
    vectors.Prefetch(some);
    vectors.Distances(nodes.front(), some, to_first.data());
    vectors.Distances(nodes.back(), some, to_last.data());
    for (size_t i = 0; i < some.size(); ++i) leanings[at + i] = {to_first[i] - to_last[i], some[i]};
  }
  std::nth_element(leanings.begin(), leanings.begin() + std::ssize(leanings) / 2, leanings.end());
  for (size_t i = 0; i < nodes.size(); ++i) nodes[i] = leanings[i].second;
}

}  // namespace

// Calibration samples the rows with the lowest hashes. They come last, so that no other node's
// links were chosen with them in mind, and hiding one leaves the graph that a new query would meet.
std::vector<uint32_t> InsertionOrder(std::span<const int64_t> ids, uint64_t seed) {
  std::vector<std::pair<uint64_t, uint32_t>> keys(ids.size());
  for (uint32_t i = 0; i < ids.size(); ++i) keys[i] = {~Hash(seed, ids[i]), i};
  std::sort(keys.begin(), keys.end());
  std::vector<uint32_t> order(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) order[i] = keys[i].second;
  return order;
}

std::vector<uint32_t> FindOriginals(std::span<const uint32_t> order, const uint8_t* codes,
                                    size_t code_size) {
  const auto code = [&](uint32_t node) { return std::span(codes + node * code_size, code_size); };
  std::vector<uint32_t> originals(order.size());
  for (uint32_t node = 0; node < order.size(); ++node) {
    originals[node] = static_cast<uint32_t>(HashBytes(0, code(node)));  // until it is known
  }
  std::vector<std::pair<uint32_t, uint32_t>> table(order.size() * 3 / 2 + 1, {0, kNoLink});
  for (const uint32_t node : order) {
    const uint32_t hash = originals[node];
    size_t slot = hash % table.size();
    for (; table[slot].second != kNoLink; slot = (slot + 1) % table.size()) {
      if (table[slot].first == hash &&
          std::memcmp(code(table[slot].second).data(), code(node).data(), code_size) == 0) {
        break;
      }
    }
    if (table[slot].second == kNoLink) table[slot] = {hash, node};
    originals[node] = table[slot].second;
  }
  return originals;
}

Status SortByLocality(std::span<uint32_t> nodes, const WorkingVectors& vectors, int threads) {
  constexpr size_t kLeafNodes = 64;
  for (size_t parts = 1; nodes.size() / parts > kLeafNodes; parts *= 2) {
    ARROW_RETURN_NOT_OK(ParallelFor(threads, static_cast<int64_t>(parts), [&](size_t part) {
      const size_t begin = part * nodes.size() / parts;
      Bisect(nodes.subspan(begin, (part + 1) * nodes.size() / parts - begin), vectors);
      return Status::OK();
    }));
  }
  return Status::OK();
}

}  // namespace pilum
