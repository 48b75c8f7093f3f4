#include <cmath>
#include <utility>

#include "cluster/centroid_tree.h"
#include "partition/partitioner.h"

namespace pilum {
namespace {

// Opens groups nearest first, always keeping several times as many centroids in view as it has
// handed out, and hands out the nearest one in view.
class IvfRouter final : public Router {
 public:
  IvfRouter(const CentroidTree& tree, Geometry geometry)
      : tree_(tree),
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
    tree_.centres().Measure(rows, quantized_, 0, closed_.data(), {&nearest, 1});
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
  }

  std::optional<Probe> Next() override {
    constexpr size_t kFirstGroups = 3;
    constexpr size_t kViewPerProbe = 12;
    if (taken_ == tree_.size()) return std::nullopt;
    const size_t wanted =
        kFirstGroups * tree_.size() / tree_.groups().size() + kViewPerProbe * taken_;
    while (in_view_ <= wanted && open_.size() < tree_.groups().size()) OpenNextGroup();
    ++taken_;
    const size_t slot = kernels_.argmin(nearest_.data(), RoundUp(open_.size(), kPanelPoints));
    OpenGroup& open = open_[slot];
    const Probe probe = {open.group->members[open.nearest], nearest_[slot]};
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

  void OpenNextGroup() {
    const size_t g = kernels_.argmin(closed_.data(), closed_.size());
    closed_[g] = INFINITY;
    const CentroidTree::Group& group = tree_.groups()[g];
    const Matrix& centres = tree_.centres().points();
    float* scores = scores_.data() + scores_used_;
    group.panels.Score(quantized_.rows(), scores);
    open_.push_back(
        {&group, scores, Distance(geometry_, query_, centres[g], centres.dimension()), 0});
    scores_used_ += group.panels.padded_size();
    in_view_ += group.members.size();
    FindNearest(open_.size() - 1);
  }

  void FindNearest(size_t slot) {
    OpenGroup& open = open_[slot];
    open.nearest = kernels_.argmin(open.scores, open.group->panels.padded_size());
    nearest_[slot] = open.distance + open.scores[open.nearest];
  }

  const Kernels& kernels_ = kernels();
  const CentroidTree& tree_;
  Geometry geometry_;
  const float* query_ = nullptr;
  QuantizedRows quantized_;
  Buffer<float> closed_;   // by group: the distance to its centre, or infinite once open
  Buffer<float> nearest_;  // by open group: the distance to its nearest remaining member
  Buffer<float> scores_;
  std::vector<OpenGroup> open_;
  size_t scores_used_ = 0;
  size_t in_view_ = 0;
  size_t taken_ = 0;
};

class IvfPartitioner final : public Partitioner {
 public:
  IvfPartitioner(Rows centroids, std::span<const int32_t> groups, size_t dimension,
                 Geometry geometry)
      : geometry_(geometry), by_distance_(centroids, groups, dimension) {
    if (geometry == Geometry::kDot) by_product_.emplace(centroids, groups, dimension, geometry);
  }

  void Assign(Rows rows, std::span<int32_t> partitions) const override {
    by_distance_.Assign(rows, partitions);
  }

  void Locate(Rows queries, std::span<int32_t> keys) const override {
    const PointSet& centres = routing_tree().centres();
    QuantizedRows quantized;
    quantized.Assign(queries, centres.origin());
    Buffer<float> distances(queries.size() * centres.padded_size());
    centres.Measure(queries, quantized, 0, distances.data(), keys);
  }

  std::unique_ptr<Router> MakeRouter() const override {
    return std::make_unique<IvfRouter>(routing_tree(), geometry_);
  }

 private:
  const CentroidTree& routing_tree() const { return by_product_ ? *by_product_ : by_distance_; }

  Geometry geometry_;
  CentroidTree by_distance_;
  std::optional<CentroidTree> by_product_;
};

}  // namespace

std::unique_ptr<Partitioner> MakeIvfPartitioner(Rows centroids, std::span<const int32_t> groups,
                                                size_t dimension, Geometry geometry) {
  return std::make_unique<IvfPartitioner>(centroids, groups, dimension, geometry);
}

}  // namespace pilum
