// Searches the centroids by int16 products.
#include <cmath>
#include <utility>

#include "cluster/centroid_tree.h"
#include "partition/directions.h"
#include "partition/routing.h"

namespace pilum {
namespace {

// Opens groups nearest first, always keeping several times as many centroids in view as it has
// handed out, and hands out the nearest one in view.
class IvfRouter final : public Router {
 public:
  IvfRouter(const CentroidTree& tree, Geometry geometry, std::span<const FromDirection> lines)
      : tree_(tree),
        lines_(lines),
        geometry_(geometry),
        closed_(tree.centres().padded_size()),
        nearest_(tree.centres().padded_size()),
        scores_(tree.size() + tree.groups().size() * kPanelPoints) {
    open_.reserve(tree.groups().size());
  }

 private:
  void Begin(const float* query) override {
    query_ = query;
    const Rows rows(&query_, 1);
    quantized_.Assign(rows, tree_.centres().origin());
    int32_t nearest = 0;
    tree_.centres().Measure(rows, quantized_, 0, closed_.data(), {&nearest, 1});
    if (geometry_ == Geometry::kDot) {
      const float reach = GroupReach(quantized_.squared_norm(0));
      for (size_t g = 0; g < tree_.groups().size(); ++g) {
        closed_[g] -= reach * tree_.groups()[g].panels.radius();
      }
    }
    std::fill(nearest_.begin(), nearest_.end(), INFINITY);
    open_.clear();
    scores_used_ = in_view_ = taken_ = 0;
  }

  std::span<const Probe> RankMore() override {
    constexpr size_t kViewPerProbe = 12;
    if (taken_ == tree_.size()) return {};
    if (taken_ == 0) OpenFirstGroups();
    const size_t wanted = first_view_ + kViewPerProbe * taken_;
    while (in_view_ <= wanted && open_.size() < tree_.groups().size()) OpenNextGroup();
    ++taken_;
    const size_t slot = kernels_.argmin(nearest_.data(), RoundUp(open_.size(), kPanelPoints));
    OpenGroup& open = open_[slot];
    probe_ = {open.group->members[open.nearest], nearest_[slot]};
    if (!lines_.empty()) {
      const FromDirection line = lines_[probe_.partition];
      probe_.distance = line.scale * probe_.distance + line.offset;
    }
    open.scores[open.nearest] = INFINITY;
    FindNearest(slot);
    return {&probe_, 1};
  }

  struct OpenGroup {
    const CentroidTree::Group* group;
    float* scores;   // of its members, less `distance`; infinite once handed out
    float distance;  // to its centre
    size_t nearest;
  };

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
  std::span<const FromDirection> lines_;  // by centroid, or empty
  Geometry geometry_;
  const float* query_ = nullptr;
  QuantizedRows quantized_;
  Buffer<float> closed_;   // by group: rises with the distance to its centre; infinite once open
  Buffer<float> nearest_;  // by open group: the distance to its nearest remaining member
  Buffer<float> scores_;
  std::vector<OpenGroup> open_;
  size_t scores_used_ = 0;
  size_t first_view_ = 0;
  size_t in_view_ = 0;
  size_t taken_ = 0;
  Probe probe_;
};

class IvfRouting final : public Routing {
 public:
  IvfRouting(const Directions& directions, std::span<const int32_t> groups, size_t dimension,
             const IvfOptions& options)
      : geometry_(GeometryOf(options.metric)),
        tree_(directions.rows(), groups, dimension, options.breadth, geometry_),
        lines_(directions.lines()) {}

  void Locate(Rows queries, std::span<int32_t> keys) const override {
    const PointSet& centres = tree_.centres();
    QuantizedRows quantized;
    quantized.Assign(queries, centres.origin());
    Buffer<float> distances(queries.size() * centres.padded_size());
    centres.Measure(queries, quantized, 0, distances.data(), keys);
  }

  std::unique_ptr<Router> MakeRouter(Scorer* /*of_rows*/) const override {
    return std::make_unique<IvfRouter>(tree_, geometry_, lines_);
  }

 private:
  Geometry geometry_;
  CentroidTree tree_;
  std::vector<FromDirection> lines_;
};

}  // namespace

std::unique_ptr<Routing> MakeIvfRouting(Rows centroids, std::span<const int32_t> groups,
                                        size_t dimension, const IvfOptions& options) {
  // Few signs say little, and few centroids cost less than the tables for their codes.
  // Only unpacked bits have more dimensions than products of bytes can sum.
  constexpr size_t kFewDimensions = 64;
  if (dimension > kFewDimensions && dimension <= kMaxDimension && centroids.size() > kBlockRows) {
    return MakeCodedRouting(centroids, groups, dimension, options);
  }
  return std::make_unique<IvfRouting>(Directions(centroids, dimension, options.metric), groups,
                                      dimension, options);
}

std::unique_ptr<Router> MakeIvfRouter(const CentroidTree& tree) {
  return std::make_unique<IvfRouter>(tree, Geometry::kL2, std::span<FromDirection>());
}

}  // namespace pilum
