// Searches the centroids as rows are searched: by sign codes in blocks first, and then the
// likeliest by closer values.
#include <cfloat>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/branchless_sort.h"
#include "cluster/centroid_tree.h"
#include "partition/byte_points.h"
#include "partition/directions.h"
#include "partition/routing.h"
#include "quantize/quantizer.h"
#include "quantize/select.h"

namespace pilum {
namespace {

constexpr float kDoubt = 0.5F;  // the standard errors by which an estimate is taken to be too high

constexpr size_t kLeastRound = 12;  // centroids
constexpr size_t kUsualRound = 40;
constexpr size_t kViewPerMeasured = 8;

// A ranking needs no closer distances than this share of them.
constexpr float kRankingTolerance = 0.01F;

struct CodedGroup {
  uint32_t first = 0;  // the position of its first member; a multiple of kBlockStep
  uint32_t count = 0;
  size_t offset = 0;  // of its codes
  float radius = 0;
};

struct CodedMember {
  int32_t partition = -1;
  FromDirection line;
};

class CodedRouting final : public Routing {
 public:
  CodedRouting(Rows centroids, std::span<const int32_t> groups, size_t dimension,
               const IvfOptions& options)
      : geometry_(GeometryOf(options.metric)),
        breadth_(std::max(options.breadth, CentroidTree::kLeastBreadth)),
        size_(centroids.size()),
        signs_(options.signs) {
    const Directions directions(centroids, dimension, options.metric);
    grouping_ = Grouping(directions.rows(), groups, dimension);
    if (signs_ == nullptr) {
      own_signs_ = FindQuantizerKind("RQ")->Make(
          {.dimension = dimension, .geometry = geometry_, .num_bits = 1}, grouping_.origin, {});
      signs_ = own_signs_.get();
    }
    std::vector<const float*> points;
    for (size_t g = 0; g < grouping_.members.size(); ++g) {
      AddGroup(Gather(directions.rows(), grouping_.members[g]), grouping_.centres[g]);
      for (const uint32_t c : grouping_.members[g]) {
        members_.push_back({static_cast<int32_t>(c), directions.lines()[c]});
        points.push_back(centroids[c]);
      }
      members_.resize(RoundUp(members_.size(), kBlockStep));
      points.resize(members_.size());
    }
    centres_ = BytePoints(grouping_.centres.rows(), grouping_.origin, geometry_);
    centroids_ = BytePoints(points, grouping_.origin, geometry_);
    // A code's error meets the query's residual at random, and counts twice in a distance. This
    // error is to be a quarter of that.
    const float share = options.coarseness / 2 / std::sqrt(static_cast<float>(dimension));
    tolerance_ = geometry_ == Geometry::kL2 ? std::min(share, kRankingTolerance) : 0;
  }

  void Locate(Rows queries, std::span<int32_t> keys) const override {
    BytePointQuery query(grouping_.origin, geometry_);
    std::vector<uint32_t> all(groups_.size());
    std::iota(all.begin(), all.end(), 0);
    Buffer<float> distances(RoundUp(all.size(), kPanelPoints), INFINITY);
    for (size_t i = 0; i < queries.size(); ++i) {
      query.Set(queries[i]);
      centres_.Measure(query, all, kRankingTolerance, distances.data());
      keys[i] = static_cast<int32_t>(kernels().argmin(distances.data(), distances.size()));
    }
  }

  std::unique_ptr<Router> MakeRouter(Scorer* of_rows) const override;

 private:
  friend class CodedRouter;

  void AddGroup(Rows points, const float* centre) {
    CodedGroup& group =
        groups_.emplace_back(CodedGroup{static_cast<uint32_t>(members_.size()),
                                        static_cast<uint32_t>(points.size()), codes_.size()});
    for (const float* point : points) {
      const float squared = kernels().l2(point, centre, grouping_.origin.size());
      group.radius = std::max(group.radius, std::sqrt(squared));
    }
    Buffer<uint8_t> codes(points.size() * signs_->code_size());
    signs_->Encode(points, std::vector(points.size(), centre), codes.data());
    codes_.resize(group.offset + signs_->PackedSize(points.size()));
    signs_->Pack(codes.data(), points.size(), &codes_[group.offset]);
  }

  Geometry geometry_;
  size_t breadth_;
  size_t size_;
  const Quantizer* signs_;
  std::unique_ptr<Quantizer> own_signs_;
  Grouping grouping_;
  std::vector<CodedGroup> groups_;
  Buffer<uint8_t> codes_;
  std::vector<CodedMember> members_;  // by position
  BytePoints centres_;
  BytePoints centroids_;  // by position
  float tolerance_ = 0;
};

// It works in rounds. Each opens more groups, nearest first, and measures the centroids in view
// that have the lowest estimates. One is handed out once the others are unlikely to be nearer.
class CodedRouter final : public Router {
 public:
  CodedRouter(const CodedRouting& routing, Scorer* of_rows)
      : routing_(routing),
        own_scorer_(of_rows == nullptr ? routing.signs_->MakeScorer() : nullptr),
        scorer_(of_rows == nullptr ? *own_scorer_ : *of_rows),
        query_(routing.grouping_.origin, routing.geometry_),
        all_groups_(routing.groups_.size()),
        to_centres_(all_groups_.size()),
        closed_(RoundUp(all_groups_.size(), kPanelPoints), INFINITY),
        estimates_(routing.members_.size() + kBlockRows),
        block_positions_(routing.members_.size() / kBlockStep),
        picked_(estimates_.size()),
        probes_(routing.size_) {
    std::iota(all_groups_.begin(), all_groups_.end(), 0);
  }

 private:
  void Begin(const float* query) override {
    if (own_scorer_ != nullptr) own_scorer_->SetQuery(query);
    query_.Set(query);
    routing_.centres_.Measure(query_, all_groups_, kRankingTolerance, to_centres_.data());
    std::copy(to_centres_.begin(), to_centres_.end(), closed_.begin());
    if (routing_.geometry_ == Geometry::kDot) {
      const float reach = GroupReach(kernels_.dot(query, query, routing_.grouping_.origin.size()));
      for (const uint32_t g : all_groups_) closed_[g] -= reach * routing_.groups_[g].radius;
    }
    waiting_.clear();
    num_open_ = used_ = in_view_ = measured_ = 0;
  }

  std::span<const Probe> RankMore() override {
    ranked_.clear();
    while (ranked_.empty() && measured_ < routing_.size_) {
      const float limit = MeasureMore();
      RankBelow(measured_ < routing_.size_ ? Candidates::KeyOf(limit, 0) : UINT64_MAX);
    }
    return ranked_;
  }

  // Returns the distance that the other centroids in view are unlikely to be within.
  float MeasureMore() {
    const size_t groups = all_groups_.size();
    // Where rows had to look far for their centroid, a query looks further still.
    const size_t first_groups =
        std::min(2 * routing_.breadth_ - CentroidTree::kLeastBreadth, groups);
    // A round reads every estimate in view, so it must not be too small a part of them.
    const size_t count =
        std::clamp(measured_ / 2, kLeastRound, std::max(kUsualRound, in_view_ / 64));
    OpenGroups(first_groups,
               first_groups * routing_.size_ / groups + kViewPerMeasured * (measured_ + count));

    const float limit = limits_.Find(std::span(estimates_).first(used_), count);
    const std::span<uint32_t> picked(
        picked_.data(), kernels_.positions_below(estimates_.data(), used_, limit, picked_.data()));
    picked_estimates_.clear();
    for (uint32_t& at : picked) {
      picked_estimates_.push_back(std::exchange(estimates_[at], INFINITY));
      at = block_positions_[at / kBlockStep] + at % kBlockStep;
      routing_.centroids_.Prefetch(at);
      PrefetchLine(&routing_.members_[at]);
    }
    return limit - kDoubt * Measure(picked);
  }

  void OpenGroups(size_t least_groups, size_t least_in_view) {
    opening_.clear();
    while (num_open_ < least_groups ||
           (in_view_ < least_in_view && num_open_ < all_groups_.size())) {
      const size_t g = kernels_.argmin(closed_.data(), closed_.size());
      closed_[g] = INFINITY;
      const CodedGroup& group = routing_.groups_[g];
      opening_.push_back(static_cast<uint32_t>(g));
      Prefetch(&routing_.codes_[group.offset], 256);
      in_view_ += group.count;
      ++num_open_;
    }
    for (size_t i = 0; i < opening_.size(); ++i) {
      const CodedGroup& group = routing_.groups_[opening_[i]];
      const CodedGroup& next = routing_.groups_[opening_[std::min(i + 1, opening_.size() - 1)]];
      float* estimates = &estimates_[used_];
      scorer_.Estimate({&routing_.codes_[group.offset], group.count, to_centres_[opening_[i]],
                        &routing_.codes_[next.offset], next.count},
                       estimates);
      // Overflow must not hide a centroid for good.
      for (size_t m = 0; m < group.count; ++m)
        estimates[m] = estimates[m] < FLT_MAX ? estimates[m] : FLT_MAX;
      std::fill_n(estimates + group.count, kBlockStep, INFINITY);
      for (uint32_t m = 0; m < group.count; m += kBlockStep, used_ += kBlockStep) {
        block_positions_[used_ / kBlockStep] = group.first + m;
      }
    }
  }

  // Returns the standard error of their estimates.
  float Measure(std::span<const uint32_t> positions) {
    double squared_errors = 0;
    distances_.resize(positions.size());
    routing_.centroids_.Measure(query_, positions, routing_.tolerance_, distances_.data());
    for (size_t i = 0; i < positions.size(); ++i, ++measured_) {
      const CodedMember& member = routing_.members_[positions[i]];
      const float to_point = (distances_[i] - member.line.offset) / member.line.scale;
      squared_errors += std::pow(static_cast<double>(to_point) - picked_estimates_[i], 2);
      waiting_.push_back(Candidates::KeyOf(to_point, static_cast<uint32_t>(measured_)));
      probes_[measured_] = {member.partition, distances_[i]};
    }
    return static_cast<float>(std::sqrt(squared_errors / static_cast<double>(positions.size())));
  }

  void RankBelow(Candidates::Key limit) {
    Candidates::Key* const first = waiting_.data();
    Candidates::Key* const split = PartitionBelow(first, first + waiting_.size(), limit);
    SortDistinct(first, split);
    for (const Candidates::Key key : std::span(first, split)) {
      ranked_.push_back(probes_[Candidates::OrdinalOf(key)]);
    }
    waiting_.erase(waiting_.begin(), waiting_.begin() + (split - first));
  }

  const Kernels& kernels_ = kernels();
  const CodedRouting& routing_;
  std::unique_ptr<Scorer> own_scorer_;
  Scorer& scorer_;
  BytePointQuery query_;
  std::vector<uint32_t> all_groups_;
  Buffer<float> to_centres_;
  Buffer<float> closed_;  // by group: rises with the distance to its centre; infinite once open
  size_t num_open_ = 0;
  std::vector<uint32_t> opening_;
  Buffer<float> estimates_;  // of the open groups' members; infinite once measured
  size_t used_ = 0;
  size_t in_view_ = 0;
  std::vector<uint32_t> block_positions_;  // of the first of each kBlockStep estimates
  LimitFinder limits_;
  Buffer<uint32_t> picked_;
  std::vector<float> picked_estimates_;
  Buffer<float> distances_;
  size_t measured_ = 0;

  Buffer<Probe> probes_;                  // those that are measured
  std::vector<Candidates::Key> waiting_;  // of those that are not yet ranked
  std::vector<Probe> ranked_;
};

std::unique_ptr<Router> CodedRouting::MakeRouter(Scorer* of_rows) const {
  return std::make_unique<CodedRouter>(*this, own_signs_ == nullptr ? of_rows : nullptr);
}

}  // namespace

std::unique_ptr<Routing> MakeCodedRouting(Rows centroids, std::span<const int32_t> groups,
                                          size_t dimension, const IvfOptions& options) {
  return std::make_unique<CodedRouting>(centroids, groups, dimension, options);
}

}  // namespace pilum
