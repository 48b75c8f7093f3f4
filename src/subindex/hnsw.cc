// The HNSW sub-index. A body is the codes in the row layout, zeros up to a cache line, and then the
// words of a Graph.
#include <algorithm>
#include <cmath>

#include "base/machine.h"
#include "subindex/hnsw_build.h"
#include "subindex/hnsw_vectors.h"
#include "subindex/hnsw_walk.h"
#include "subindex/sub_index.h"

namespace pilum {
namespace {

struct HnswLayout {
  size_t code_size = 0;
  size_t m = 0;

  size_t GraphOffset(size_t count) const { return RoundUp(count * code_size, kCacheLine); }
  size_t GraphBytes(size_t count) const { return Graph(count, m).num_words() * sizeof(uint32_t); }
  size_t Size(size_t count) const { return GraphOffset(count) + GraphBytes(count); }

  Graph GraphOf(const RunBody& body) const {
    return {body.count, m,
            reinterpret_cast<const uint32_t*>(body.bytes.data() + GraphOffset(body.count))};
  }
};

// The runs of one query share a beam: a later run is searched narrowly, and further only where it
// beats the `ef` best entries of the runs before.
class HnswSearcher final : public RunSearcher {
 public:
  explicit HnswSearcher(HnswLayout layout) : layout_(layout) {}

  void BeginQuery() override {
    estimates_.clear();
    bound_ = INFINITY;
  }

  RunWork Search(const RunVisit& visit, Scorer& scorer, Candidates& best) override {
    const RunCodes codes = {visit.body.bytes.data(), visit.body.count, visit.anchor_distance};
    const size_t width = std::max(visit.ef, best.limit());
    RunWork work;
    if (WalkPays(visit, width)) {
      const bool found = Walk(visit, codes, width, scorer);
      work = {walker_.num_scored(), walker_.num_scored() * layout_.code_size +
                                        walker_.num_expanded() * 2 * layout_.m * sizeof(uint32_t)};
      if (found) {
        OfferBeam(visit.mask, width, best);
        return work;
      }
    }
    scorer.ScanRows(codes, visit.mask, best);
    return {work.entries + visit.allowed, work.bytes + visit.allowed * layout_.code_size};
  }

 private:
  // A walk scores some entries for each that it keeps, allowed or not, and each costs more than it
  // does in a scan.
  static bool WalkPays(const RunVisit& visit, size_t width) {
    constexpr double kCostOfDescent = 512;
    constexpr double kCostOfKept = 16;
    const auto allowed = static_cast<double>(visit.allowed);
    const double kept =
        static_cast<double>(width) * static_cast<double>(visit.body.count) / allowed;
    return kCostOfDescent + kCostOfKept * kept < allowed;
  }

  // Whether the beam holds the run's nearest entries.
  bool Walk(const RunVisit& visit, const RunCodes& codes, size_t width, Scorer& scorer) {
    constexpr size_t kNarrowing = 8;
    const Graph graph = layout_.GraphOf(visit.body);
    const WalkOptions options = {.start = graph.root(),
                                 .width = width,
                                 .mask = visit.mask,
                                 .hidden = visit.hidden,
                                 .bound = bound_,
                                 .least_width = 2 + width / kNarrowing,
                                 .max_scored = visit.allowed};
    const size_t size = layout_.code_size;
    const size_t ahead = std::min(size, kPrefetchBytes);
    const bool finished =
        walker_.Walk(graph, options, [&](std::span<const uint32_t> nodes, float* out) {
          for (const uint32_t node : nodes) {
            Prefetch(codes.data + node * size, ahead);
            Prefetch(codes.data + node * size + ahead - 1, 1);
          }
          scorer.Score(codes, nodes, out);
        });
    // Otherwise the walk ran out of nodes: it descended into a part with no way out.
    const Beam& beam = walker_.beam();
    return finished && (beam.full() || (beam.size() > 0 && beam.nodes().back().distance >= bound_));
  }

  void OfferBeam(RunMask mask, size_t width, Candidates& best) {
    for (const Neighbour& found : walker_.beam().nodes()) {
      if (found.distance >= bound_) break;
      if (!Allows(mask, found.node)) continue;
      if (found.distance < best.threshold()) best.Add(found.node, found.distance);
      estimates_.push_back(found.distance);
    }
    if (estimates_.size() < width) return;
    std::nth_element(estimates_.data(), &estimates_[width - 1],
                     estimates_.data() + estimates_.size());
    estimates_.resize(width);
    bound_ = estimates_.back();
  }

  HnswLayout layout_;
  Walker walker_;
  std::vector<float> estimates_;  // the query's best so far
  float bound_ = INFINITY;
};

class HnswSubIndex final : public SubIndex {
 public:
  HnswSubIndex(const SubIndexSpec& spec, const Quantizer& quantizer)
      : spec_(spec),
        quantizer_(quantizer),
        layout_{quantizer.code_size(), static_cast<size_t>(*spec.m)} {}

  Status Build(const BodyInput& input, Buffer<uint8_t>& out) const override {
    const size_t count = input.ids.size();
    if (count > Graph::kMaxCount) {
      return InvalidInput("a graph holds at most ", Graph::kMaxCount, " entries, not ", count,
                          "; raise num_partitions");
    }
    // Until the graph is done, the place of the codes holds the vectors that it is built from.
    const size_t begin = out.size();
    out.resize(begin + ScratchBytes(count) + layout_.GraphBytes(count));
    uint8_t* body = &out[begin];
    AdviseHugePages(body, out.size() - begin);
    auto* words = reinterpret_cast<uint32_t*>(body + ScratchBytes(count));
    ARROW_RETURN_NOT_OK(
        BuildGraph(spec_, quantizer_, input, layout_.GraphOf(input.previous), {body, words}));
    uint8_t* graph = body + layout_.GraphOffset(count);
    std::memmove(graph, words, layout_.GraphBytes(count));
    std::fill(std::copy_n(input.codes, count * layout_.code_size, body), graph, 0);
    out.resize(begin + layout_.Size(count));
    return Status::OK();
  }

  size_t BuildBytes(size_t count) const override {
    return layout_.Size(count) + ScratchBytes(count) + GraphListBytes(count, layout_.m);
  }

  bool FitsSize(size_t count, size_t bytes) const override {
    return count <= Graph::kMaxCount && bytes == layout_.Size(count);
  }

  void ReadCodes(const RunBody& body, uint8_t* codes) const override {
    std::copy_n(body.bytes.data(), body.count * layout_.code_size, codes);
  }

  std::span<const uint8_t> Structure(const RunBody& body) const override {
    return body.bytes.subspan(layout_.GraphOffset(body.count));
  }

  std::unique_ptr<RunSearcher> MakeSearcher() const override {
    return std::make_unique<HnswSearcher>(layout_);
  }

 private:
  size_t ScratchBytes(size_t count) const {
    const size_t row_bytes = WorkingVectors::RowBytes(spec_.dimension, layout_.code_size);
    return RoundUp(count * std::max(row_bytes, layout_.code_size), kCacheLine);
  }

  SubIndexSpec spec_;
  const Quantizer& quantizer_;
  HnswLayout layout_;
};

class HnswSubIndexKind final : public SubIndexKind {
 public:
  std::string_view name() const override { return "HNSW"; }

  Status Resolve(SubIndexSpec& spec) const override {
    constexpr int kMaxM = 256;
    const int m = spec.m.value_or(16);
    if (m < 2 || m > kMaxM) return InvalidInput("m must be 2 to ", kMaxM, ", not ", m);
    const int ef = spec.ef_construction.value_or(std::max(48, 2 * m));
    if (ef < 1) return InvalidInput("ef_construction must be positive, not ", ef);
    spec.m = m;
    spec.ef_construction = ef;
    return Status::OK();
  }

  bool has_beam() const override { return true; }

  // One graph searches about twice as fast as several, but is built in memory and rewritten as a
  // whole. Once there must be several, small ones keep a build's memory apart from its size.
  int64_t DefaultPartitions(int64_t count) const override {
    constexpr int64_t kMaxSingleGraph = int64_t{1} << 20;
    constexpr int64_t kGraphEntries = int64_t{1} << 17;
    return count <= kMaxSingleGraph ? 1 : count / kGraphEntries;
  }

  std::unique_ptr<SubIndex> Make(const SubIndexSpec& spec,
                                 const Quantizer& quantizer) const override {
    return std::make_unique<HnswSubIndex>(spec, quantizer);
  }
};

}  // namespace

const SubIndexKind& HnswKind() {
  static const HnswSubIndexKind kind;
  return kind;
}

}  // namespace pilum
