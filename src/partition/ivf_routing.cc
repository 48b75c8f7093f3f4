#include <cmath>
#include <utility>

#include "cluster/centroid_tree.h"
#include "partition/byte_panels.h"
#include "partition/routing.h"

namespace pilum {
namespace {

// A tree's panels as bytes, for scores that may err by `tolerance` times the nearest distance.
struct ByteTree {
  ByteTree(const CentroidTree& tree, float tolerance)
      : centres(tree.centres().panels()), tolerance(tolerance) {
    for (const CentroidTree::Group& group : tree.groups()) groups.emplace_back(group.panels);
  }

  BytePanels centres;
  std::vector<BytePanels> groups;
  float tolerance;
};

// How a unit query's distance to a centroid follows from that to the centroid's direction.
struct FromDirection {
  float scale = 1;
  float offset = 0;
};

// Opens groups nearest first, always keeping several times as many centroids in view as it has
// handed out, and hands out the nearest one in view.
class IvfRouter final : public Router {
 public:
  IvfRouter(const CentroidTree& tree, const ByteTree* bytes, Geometry geometry,
            std::span<const FromDirection> lines)
      : tree_(tree),
        lines_(lines),
        bytes_(bytes),
        geometry_(geometry),
        closed_(tree.centres().padded_size()),
        nearest_(tree.centres().padded_size()),
        scores_(tree.size() + tree.groups().size() * kPanelPoints) {
    open_.reserve(tree.groups().size());
  }

  void Start(const float* query) override {
    query_ = query;
    const Rows rows(&query_, 1);
    quantized_.Assign(rows, tree_.centres().origin());
    int32_t nearest = 0;
    if (bytes_ == nullptr || !RankGroupsRoughly()) {
      tree_.centres().Measure(rows, quantized_, 0, closed_.data(), {&nearest, 1});
    }
    if (geometry_ == Geometry::kDot) {
      // A wide group can hold a far larger product than its centre has.
      constexpr float kReach = 0.25F;
      const float reach = kReach * std::sqrt(quantized_.squared_norm(0));
      for (size_t g = 0; g < tree_.groups().size(); ++g) {
        closed_[g] -= reach * tree_.groups()[g].panels.radius();
      }
    }
    std::fill(nearest_.begin(), nearest_.end(), INFINITY);
    open_.clear();
    scores_used_ = in_view_ = taken_ = 0;
    least_ = INFINITY;
  }

  std::optional<Probe> Next() override {
    constexpr size_t kViewPerProbe = 12;
    if (taken_ == tree_.size()) return std::nullopt;
    if (taken_ == 0) OpenFirstGroups();
    const size_t wanted = first_view_ + kViewPerProbe * taken_;
    while (in_view_ <= wanted && open_.size() < tree_.groups().size()) OpenNextGroup();
    ++taken_;
    const size_t slot = kernels_.argmin(nearest_.data(), RoundUp(open_.size(), kPanelPoints));
    OpenGroup& open = open_[slot];
    Probe probe = {open.group->members[open.nearest], nearest_[slot]};
    if (!lines_.empty()) {
      const FromDirection line = lines_[probe.partition];
      probe.distance = line.scale * probe.distance + line.offset;
    }
    open.scores[open.nearest] = INFINITY;
    FindNearest(slot);
    return probe;
  }

 private:
  struct OpenGroup {
    const CentroidTree::Group* group;
    float* scores;   // of its members, less `distance`; infinite once handed out
    float distance;  // to its centre
    size_t nearest;
  };

  // Whether bytes were precise enough. They only have to put the groups in order.
  bool RankGroupsRoughly() {
    constexpr float kTolerance = 0.02F;
    narrowed_.Assign(quantized_, tree_.centres().origin().size());
    bytes_->centres.Score(narrowed_, closed_.data());
    const float least = closed_[kernels_.argmin(closed_.data(), closed_.size())];
    return bytes_->centres.Error(narrowed_) < kTolerance * (least + narrowed_.squared_norm());
  }

  // Where rows had to look far for their centroid, a query looks further still.
  void OpenFirstGroups() {
    constexpr size_t kFirstGroups = 3;
    const size_t groups = tree_.groups().size();
    const size_t wider = std::min(2 * (tree_.breadth() - CentroidTree::kLeastBreadth), groups);
    while (open_.size() < wider) OpenNextGroup();
    first_view_ = in_view_ + kFirstGroups * tree_.size() / groups;
  }

  void OpenNextGroup() {
    const size_t g = kernels_.argmin(closed_.data(), closed_.size());
    closed_[g] = INFINITY;
    const CentroidTree::Group& group = tree_.groups()[g];
    const Matrix& centres = tree_.centres().points();
    float* scores = scores_.data() + scores_used_;
    const size_t slot = open_.size();
    open_.push_back(
        {&group, scores, Distance(geometry_, query_, centres[g], centres.dimension()), 0});
    scores_used_ += group.panels.padded_size();
    in_view_ += group.members.size();
    if (bytes_ != nullptr) {
      const float error = bytes_->groups[g].Error(narrowed_);
      if (error < bytes_->tolerance * least_) {
        bytes_->groups[g].Score(narrowed_, scores);
        FindNearest(slot);
        least_ = std::min(least_, nearest_[slot]);
        if (error < bytes_->tolerance * least_) return;
      }
    }
    group.panels.Score(quantized_.rows(), scores);
    FindNearest(slot);
  }

  void FindNearest(size_t slot) {
    OpenGroup& open = open_[slot];
    open.nearest = kernels_.argmin(open.scores, open.group->panels.padded_size());
    nearest_[slot] = open.distance + open.scores[open.nearest];
  }

  const Kernels& kernels_ = kernels();
  const CentroidTree& tree_;
  std::span<const FromDirection> lines_;  // by centroid, if the tree holds directions
  const ByteTree* bytes_;                 // or null
  Geometry geometry_;
  const float* query_ = nullptr;
  QuantizedRows quantized_;
  NarrowedRow narrowed_;
  float least_ = 0;        // the least distance that bytes have given
  Buffer<float> closed_;   // by group: rises with the distance to its centre; infinite once open
  Buffer<float> nearest_;  // by open group: the distance to its nearest remaining member
  Buffer<float> scores_;
  std::vector<OpenGroup> open_;
  size_t scores_used_ = 0;
  size_t first_view_ = 0;
  size_t in_view_ = 0;
  size_t taken_ = 0;
};

class IvfRouting final : public Routing {
 public:
  IvfRouting(Rows points, std::span<const int32_t> groups, size_t dimension, IvfOptions options,
             std::vector<FromDirection> lines)
      : geometry_(GeometryOf(options.metric)),
        tree_(points, groups, dimension, options.breadth, geometry_),
        lines_(std::move(lines)) {
    if (geometry_ == Geometry::kL2 && options.coarseness > 0) {
      // A code's error meets the query's residual at random, and counts twice in a distance.
      bytes_.emplace(tree_, 2 * options.coarseness / std::sqrt(static_cast<float>(dimension)));
    }
  }

  void Locate(Rows queries, std::span<int32_t> keys) const override {
    const PointSet& centres = tree_.centres();
    QuantizedRows quantized;
    quantized.Assign(queries, centres.origin());
    Buffer<float> distances(queries.size() * centres.padded_size());
    centres.Measure(queries, quantized, 0, distances.data(), keys);
  }

  std::unique_ptr<Router> MakeRouter() const override {
    return std::make_unique<IvfRouter>(tree_, bytes_ ? &*bytes_ : nullptr, geometry_, lines_);
  }

 private:
  Geometry geometry_;
  CentroidTree tree_;
  std::vector<FromDirection> lines_;
  std::optional<ByteTree> bytes_;
};

}  // namespace

std::unique_ptr<Routing> MakeIvfRouting(Rows centroids, std::span<const int32_t> groups,
                                        size_t dimension, IvfOptions options) {
  if (options.metric != Metric::kCosine) {
    return std::make_unique<IvfRouting>(centroids, groups, dimension, options,
                                        std::vector<FromDirection>());
  }
  constexpr float kLeastLength = 0.05F;  // a shorter centroid has little direction to go by
  Matrix directions(centroids.size(), dimension);
  std::vector<FromDirection> lines;
  for (size_t c = 0; c < centroids.size(); ++c) {
    const float squared = kernels().dot(centroids[c], centroids[c], dimension);
    const float length = std::clamp(std::sqrt(squared), kLeastLength, 1.0F);
    for (size_t j = 0; j < dimension; ++j) directions[c][j] = centroids[c][j] / length;
    lines.push_back({length, (1 - length) * (1 - squared / length)});
  }
  return std::make_unique<IvfRouting>(directions.rows(), groups, dimension, options,
                                      std::move(lines));
}

std::unique_ptr<Router> MakeIvfRouter(const CentroidTree& tree) {
  return std::make_unique<IvfRouter>(tree, nullptr, Geometry::kL2, std::span<FromDirection>());
}

}  // namespace pilum
