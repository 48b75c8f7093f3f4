// Layers are built from the top down, and nodes inserted in batches (Manohar et al., 2024): each
// node of a batch searches the graph as it was before the batch, and then the links back to them
// are made in order. No thread sees another's work, so the result is the same for any number.
#include "subindex/hnsw_build.h"

#include <atomic>
#include <numeric>

#include "base/hash.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "subindex/hnsw_links.h"

namespace pilum {
namespace {

constexpr size_t kMaxBatch = 2048;

// A random order, so that rows which arrive together do not share a batch. Each layer holds the
// first nodes in it. It depends on ids, so a merge moves few nodes between layers.
std::vector<uint32_t> InsertionOrder(std::span<const int64_t> ids, uint64_t seed) {
  const uint64_t own_seed = Mix(~seed);  // the plain seed orders the sample that calibrates
  std::vector<std::pair<uint64_t, uint32_t>> keys(ids.size());
  for (uint32_t i = 0; i < ids.size(); ++i) keys[i] = {Hash(own_seed, ids[i]), i};
  std::sort(keys.begin(), keys.end());
  std::vector<uint32_t> order(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) order[i] = keys[i].second;
  return order;
}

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
               const WorkingVectors& vectors, uint32_t* words)
      : input_(input),
        previous_(previous),
        graph_(input.ids.size(), *spec.m, words),
        width_(std::min<size_t>(*spec.ef_construction, graph_.count())),
        order_(InsertionOrder(input.ids, spec.seed)),
        renumbered_(Renumber(input)),
        editors_(input.threads, LinkEditor(graph_, words, vectors)) {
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

  // The position of a previous node that was and is in the layer, else kNoLink.
  uint32_t Kept(size_t layer, uint32_t before) const {
    const uint32_t now = renumbered_[before];
    const bool kept = now != kNoLink && !graph_.Links(layer, now).empty() &&
                      !previous_.Links(layer, before).empty();
    return kept ? now : kNoLink;
  }

  Status KeepPrevious(size_t layer) {
    if (layer >= previous_.num_layers()) return Status::OK();
    for (uint32_t before = 0; before < renumbered_.size(); ++before) {
      if (Kept(layer, before) != kNoLink) present_[renumbered_[before]] = true;
    }
    return ForEach(renumbered_.size(), 256, [&](LinkEditor& editor, uint32_t before) {
      if (Kept(layer, before) != kNoLink) KeepLinks(editor, layer, before);
    });
  }

  // Links to nodes that are gone give way to the best of those nodes' own links.
  void KeepLinks(LinkEditor& editor, size_t layer, uint32_t before) const {
    const std::span<const uint32_t> old_links = previous_.UsedLinks(layer, before);
    std::vector<uint32_t> links;
    std::vector<uint32_t> candidates;
    links.reserve(old_links.size());
    for (const uint32_t link : old_links) {
      if (const uint32_t now = Kept(layer, link); now != kNoLink) {
        links.push_back(now);
        continue;
      }
      for (const uint32_t beyond : previous_.UsedLinks(layer, link)) {
        if (const uint32_t now = Kept(layer, beyond); now != kNoLink) candidates.push_back(now);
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
    std::erase_if(absent, is_present);
    Advance(layer, members.size() - absent.size());
    // A batch is small beside the new nodes before it, since new nodes may all be near each other.
    for (size_t done = 0, size = 0; done < absent.size(); done += size) {
      size = std::min(std::clamp<size_t>(done / 32, 1, kMaxBatch), absent.size() - done);
      ARROW_RETURN_NOT_OK(InsertBatch(std::span(absent).subspan(done, size),
                                      {.start = start, .layer = layer, .width = width_}));
      Advance(layer, size);
    }
    return Status::OK();
  }

  Status InsertBatch(std::span<const uint32_t> batch, const WalkOptions& walk) {
    ARROW_RETURN_NOT_OK(ForEach(batch.size(), 8, [&](LinkEditor& editor, size_t i) {
      editor.LinkNew(walk.layer, batch[i], editor.FindNearest(batch[i], walk, present_));
    }));
    for (const uint32_t node : batch) present_[node] = true;
    // All links from one node are in one shard, in the order of the batch.
    std::vector<std::vector<std::pair<uint32_t, uint32_t>>> shards(CeilDiv(batch.size(), 32));
    for (const uint32_t node : batch) {
      for (const uint32_t link : graph_.UsedLinks(walk.layer, node)) {
        shards[link % shards.size()].emplace_back(link, node);
      }
    }
    return ForEach(shards.size(), 1, [&](LinkEditor& editor, size_t shard) {
      for (const auto& [from, to] : shards[shard]) Prefetch(graph_.Links(0, from).data(), 1);
      for (const auto& [from, to] : shards[shard]) editor.Add(walk.layer, from, to);
    });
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
      if (i + 8 < queue.size()) Prefetch(graph_.Links(0, queue[i + 8]).data(), 128);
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
  Graph graph_;
  size_t width_;
  std::vector<uint32_t> order_;
  std::vector<uint32_t> renumbered_;
  std::vector<LinkEditor> editors_;  // one for each thread
  std::vector<bool> present_;        // the nodes that a walk may find
};

}  // namespace

Result<Buffer<uint32_t>> BuildGraph(const SubIndexSpec& spec, const Quantizer& quantizer,
                                    const BodyInput& input, const Graph& previous) {
  ARROW_ASSIGN_OR_RAISE(const WorkingVectors vectors, WorkingVectors::Make(spec, quantizer, input));
  Buffer<uint32_t> words(Graph(input.ids.size(), *spec.m).num_words(), kNoLink);
  ARROW_RETURN_NOT_OK(GraphBuilder(spec, input, previous, vectors, words.data()).Build());
  return words;
}

size_t GraphScratchBytes(const SubIndexSpec& spec, size_t count) {
  constexpr size_t kListBytes = 32;  // for each node: orders, queues and the threads' marks
  const size_t batch_links = std::min(count / 32, kMaxBatch) * *spec.m;
  return WorkingVectors::MaxBytes(count, spec.dimension) + count * kListBytes +
         4 * sizeof(uint32_t) * batch_links;
}

}  // namespace pilum
