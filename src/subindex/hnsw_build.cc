// Layers are built from the top down, and nodes inserted in batches (Manohar et al., 2024): each
// node of a batch searches the graph as it was before the batch, and then the links back to them
// are made in order. No thread sees another's work, so the result is the same for any number.
#include "subindex/hnsw_build.h"

#include <atomic>
#include <utility>

#include "base/interrupt.h"
#include "base/parallel.h"
#include "subindex/hnsw_links.h"
#include "subindex/hnsw_order.h"

namespace pilum {
namespace {

// A batch is small beside the new nodes before it, since new nodes may all be near each other.
constexpr size_t kBatchShare = 16;
constexpr size_t kMaxBatch = 8192;

// For each previous node, its position now or kNoLink. Empty if the previous graph is of no use.
std::vector<uint32_t> Renumber(const BodyInput& input) {
  std::vector<uint32_t> positions(input.previous_ids.size(), kNoLink);
  size_t kept = 0;
  for (uint32_t before = 0, now = 0; before < positions.size(); ++before) {
    while (now < input.ids.size() && input.ids[now] < input.previous_ids[before]) ++now;
    if (now == input.ids.size() || input.ids[now] != input.previous_ids[before]) continue;
    positions[before] = now++;
    ++kept;
  }
  if (2 * kept < positions.size()) positions.clear();
  return positions;
}

class GraphBuilder {
 public:
  GraphBuilder(const SubIndexSpec& spec, const BodyInput& input, const Graph& previous,
               size_t code_size, const WorkingVectors& vectors, uint32_t* words)
      : input_(input),
        previous_(previous),
        vectors_(vectors),
        code_size_(code_size),
        graph_(input.ids.size(), *spec.m, words),
        width_(std::min<size_t>(*spec.ef_construction, graph_.count())),
        order_(InsertionOrder(input.ids, spec.seed)),
        originals_(FindOriginals(order_, input.codes, code_size)),
        renumbered_(Renumber(input)),
        editors_(input.threads, LinkEditor(graph_, words, vectors)) {
    std::fill_n(words, graph_.num_words(), kNoLink);
    for (size_t layer = 1; layer < graph_.num_layers(); ++layer) {
      uint32_t* members = words + (graph_.Members(layer).data() - words);
      std::sort(members, std::copy_n(order_.begin(), graph_.size(layer), members));
    }
  }

  Status Build() {
    for (size_t layer = graph_.num_layers(); layer-- > 0;) {
      present_.assign(graph_.count(), false);
      ARROW_RETURN_NOT_OK(KeepPrevious(layer));
      ARROW_RETURN_NOT_OK(InsertAbsent(layer));
    }
    ChainCopies();
    return Connect();
  }

 private:
  // Calls work(editor, i) for each i below `count`.
  template <typename Work>
  Status ForEach(size_t count, size_t grain, const Work& work) {
    std::atomic<size_t> next = 0;
    const auto workers = static_cast<int64_t>(std::min(editors_.size(), CeilDiv(count, grain)));
    return ParallelFor(input_.threads, workers, [&](int64_t worker) -> Status {
      for (size_t first = next.fetch_add(grain); first < count; first = next.fetch_add(grain)) {
        ARROW_RETURN_NOT_OK(CheckInterrupt());
        for (size_t i = first; i < std::min(first + grain, count); ++i) work(editors_[worker], i);
      }
      return Status::OK();
    });
  }

  bool IsChained(size_t layer, uint32_t node) const {
    return layer == 0 && originals_[node] != node;
  }

  // Such a node has no links worth keeping, should it now be the original.
  bool WasChained(size_t layer, uint32_t before) const {
    const std::span<const uint32_t> links = previous_.UsedLinks(layer, before);
    const uint8_t* codes = input_.previous.bytes.data();
    return layer == 0 && !links.empty() &&
           std::memcmp(codes + before * code_size_, codes + links[0] * code_size_, code_size_) == 0;
  }

  // The position of a previous node that keeps its links in the layer at hand, else kNoLink.
  uint32_t Kept(uint32_t before) const {
    const uint32_t now = renumbered_[before];
    return now != kNoLink && present_[now] ? now : kNoLink;
  }

  Status KeepPrevious(size_t layer) {
    if (layer >= previous_.num_layers()) return Status::OK();
    for (uint32_t before = 0; before < renumbered_.size(); ++before) {
      const uint32_t now = renumbered_[before];
      if (now == kNoLink || previous_.Links(layer, before).empty()) continue;
      present_[now] =
          !graph_.Links(layer, now).empty() && !IsChained(layer, now) && !WasChained(layer, before);
    }
    return ForEach(renumbered_.size(), 256, [&](LinkEditor& editor, uint32_t before) {
      if (Kept(before) != kNoLink) KeepLinks(editor, layer, before);
    });
  }

  // Links to nodes that are gone give way to the best of those nodes' own links.
  void KeepLinks(LinkEditor& editor, size_t layer, uint32_t before) const {
    const std::span<const uint32_t> old_links = previous_.UsedLinks(layer, before);
    std::vector<uint32_t> links;
    std::vector<uint32_t> candidates;
    links.reserve(old_links.size());
    for (const uint32_t link : old_links) {
      if (const uint32_t now = Kept(link); now != kNoLink) {
        links.push_back(now);
        continue;
      }
      for (const uint32_t beyond : previous_.UsedLinks(layer, link)) {
        if (const uint32_t now = Kept(beyond); now != kNoLink) candidates.push_back(now);
      }
    }
    editor.Set(layer, renumbered_[before], links);
    if (candidates.empty()) return;
    editor.Refill(layer, renumbered_[before], candidates, old_links.size() - links.size());
  }

  Status InsertAbsent(size_t layer) {
    const std::span<const uint32_t> members = std::span(order_).first(graph_.size(layer));
    const auto is_present = [&](uint32_t node) -> bool { return present_[node]; };
    const auto first_present = std::find_if(members.begin(), members.end(), is_present);
    const uint32_t start = first_present != members.end() ? *first_present : members[0];
    present_[start] = true;
    std::vector<uint32_t> absent(members.begin(), members.end());
    std::erase_if(absent, [&](uint32_t node) { return present_[node] || IsChained(layer, node); });
    ARROW_ASSIGN_OR_RAISE(const std::vector<uint32_t> places, RankByLocality(absent));
    Advance(layer, members.size() - absent.size());
    for (size_t done = 0, size = 0; done < absent.size(); done += size) {
      size = std::min(std::clamp<size_t>(done / kBatchShare, 1, kMaxBatch), absent.size() - done);
      const std::span<uint32_t> batch = std::span(absent).subspan(done, size);
      std::sort(batch.begin(), batch.end(),
                [&](uint32_t a, uint32_t b) { return places[a] < places[b]; });
      ARROW_RETURN_NOT_OK(InsertBatch(batch, {.start = start, .layer = layer, .width = width_}));
      Advance(layer, size);
    }
    return Status::OK();
  }

  // Walks from nodes of similar rank read many of the same rows, so one leaves them in the cache
  // for the next.
  Result<std::vector<uint32_t>> RankByLocality(std::vector<uint32_t> nodes) const {
    ARROW_RETURN_NOT_OK(SortByLocality(nodes, vectors_, input_.threads));
    std::vector<uint32_t> places(graph_.count());
    for (uint32_t i = 0; i < nodes.size(); ++i) places[nodes[i]] = i;
    return places;
  }

  Status InsertBatch(std::span<const uint32_t> batch, const WalkOptions& walk) {
    ARROW_RETURN_NOT_OK(ForEach(
        batch.size(), std::clamp<size_t>(batch.size() / 8 / editors_.size(), 4, 64),
        [&](LinkEditor& editor, size_t i) {
          editor.LinkNew(walk.layer, batch[i], editor.FindNearest(batch[i], walk, present_));
        }));
    for (const uint32_t node : batch) present_[node] = true;
    return LinkBack(batch, walk.layer);
  }

  Status LinkBack(std::span<const uint32_t> batch, size_t layer) {
    // All links from one node are in one shard, in the order of the batch.
    std::vector<std::vector<std::pair<uint32_t, uint32_t>>> shards(CeilDiv(batch.size(), 32));
    for (const uint32_t node : batch) {
      for (const uint32_t link : graph_.UsedLinks(layer, node)) {
        shards[link % shards.size()].emplace_back(link, node);
      }
    }
    return ForEach(shards.size(), 1, [&](LinkEditor& editor, size_t shard) {
      for (const auto& [from, to] : shards[shard]) graph_.PrefetchLinks(from);
      for (const auto& [from, to] : shards[shard]) editor.Add(layer, from, to);
    });
  }

  // Copies would use up the links of the nodes around them, so they hang from their original in a
  // chain, by ascending position, and each links back to it.
  void ChainCopies() {
    std::vector<uint32_t> tails = originals_;
    for (uint32_t node = 0; node < graph_.count(); ++node) {
      if (!IsChained(0, node)) continue;
      editors_[0].Set(0, node, std::span(&originals_[node], 1));
      const Neighbour tail = {0, std::exchange(tails[originals_[node]], node), 0};
      editors_[0].Attach(node, std::span(&tail, 1));
    }
  }

  // Pruning can take the last link to a node or a group. Each gets one from a node near it.
  Status Connect() {
    present_.assign(graph_.count(), false);
    Reach(graph_.root());
    LinkEditor& editor = editors_[0];
    for (uint32_t node = 0; node < graph_.count(); ++node) {
      if (present_[node]) continue;
      ARROW_RETURN_NOT_OK(CheckInterrupt());
      editor.Attach(node,
                    editor.FindNearest(node, {.start = graph_.root(), .width = width_}, present_));
      Reach(node);
    }
    return Status::OK();
  }

  // Marks as present all that `start` leads to.
  void Reach(uint32_t start) {
    std::vector<uint32_t> queue = {start};
    present_[start] = true;
    for (size_t i = 0; i < queue.size(); ++i) {
      if (i + 8 < queue.size()) graph_.PrefetchLinks(queue[i + 8]);
      for (const uint32_t link : graph_.UsedLinks(0, queue[i])) {
        if (!present_[link]) queue.push_back(link);
        present_[link] = true;
      }
    }
  }

  void Advance(size_t layer, size_t nodes) const {
    if (layer == 0 && input_.progress != nullptr) {
      input_.progress->Advance(static_cast<int64_t>(nodes));
    }
  }

  const BodyInput& input_;
  const Graph& previous_;
  const WorkingVectors& vectors_;
  size_t code_size_;
  Graph graph_;
  size_t width_;
  std::vector<uint32_t> order_;
  std::vector<uint32_t> originals_;
  std::vector<uint32_t> renumbered_;
  std::vector<LinkEditor> editors_;  // one for each thread
  std::vector<bool> present_;        // the nodes that a walk may find
};

}  // namespace

Status BuildGraph(const SubIndexSpec& spec, const Quantizer& quantizer, const BodyInput& input,
                  const Graph& previous, GraphMemory memory) {
  ARROW_ASSIGN_OR_RAISE(const WorkingVectors vectors,
                        WorkingVectors::Make(spec, quantizer, input, memory.scratch));
  return GraphBuilder(spec, input, previous, quantizer.code_size(), vectors, memory.words).Build();
}

size_t GraphListBytes(size_t count, size_t m) {
  constexpr size_t kNodeBytes = 48;  // scales, orders, sort keys and the threads' marks
  constexpr size_t kLinkBytes = 16;  // a pair of nodes in a growing vector
  return count * kNodeBytes + std::min(count / kBatchShare, kMaxBatch) * m * kLinkBytes;
}

}  // namespace pilum
