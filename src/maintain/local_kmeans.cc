#include "maintain/local_kmeans.h"

#include <algorithm>
#include <cmath>
#include <queue>
#include <utility>

#include "base/hash.h"
#include "base/parallel.h"
#include "cluster/lloyd.h"

namespace pilum {
namespace {

constexpr int kLocalPasses = 2;
constexpr int kMaxLocalPasses = 5;    // while some partitions are still far too large
constexpr double kSplitSlack = 1.15;  // for splitting again
constexpr double kFarTooLarge = 2.5;  // times the target size
// A neighbour is replaced if this share of its entries is nearer to another centroid.
constexpr double kLeavingShare = 0.1;
// A thorough repair also replaces those that lose fewer, up to this share of the index in all.
constexpr double kSpareShare = 0.08;

enum class Role : uint8_t { kFixed, kFree, kDropped };

struct Centre {
  SharedVector values;
  int32_t group = 0;
  Role role = Role::kFixed;
};

Result<Matrix> Divide(Rows rows, size_t dimension, size_t pieces, uint64_t seed) {
  constexpr size_t kFewPieces = 32;
  constexpr int kSplitIterations = 6;
  if (pieces <= kFewPieces) {
    return Lloyd(rows, dimension, {.k = pieces, .iterations = kSplitIterations, .seed = seed});
  }
  ARROW_ASSIGN_OR_RAISE(Clustering clustering,
                        KMeans(rows, dimension, {.k = pieces, .seed = seed}));
  return std::move(clustering.centroids);
}

// Centres start as the table's centroids, and keep their positions; new ones follow.
class LocalKMeans {
 public:
  LocalKMeans(const PartitionTable& table, const Rebalancing& plan, Region& region, int threads)
      : plan_(plan),
        dimension_(table.model->dimension()),
        seed_(Hash(table.model->spec().seed, table.next_point)),
        threads_(threads),
        rate_(region.rate),
        rows_(std::move(region.vectors)),
        labels_(std::move(region.partitions)) {
    for (size_t p = 0; p < table.partitions.size(); ++p) {
      const Point& centroid = table.partitions[p].centroid;
      const int64_t pieces = plan.pieces[p];
      centres_.push_back({centroid.values, centroid.group, Role::kFixed});
      if (pieces >= 0) centres_.back().role = pieces == 0 ? Role::kDropped : Role::kFree;
    }
  }

  Result<Reclustering> Run() {
    ARROW_RETURN_NOT_OK(Split(Buckets(labels_, centres_.size()), plan_.pieces));
    const std::vector<int32_t> homes = labels_;
    ARROW_RETURN_NOT_OK(Assign());
    FreeNeighbours(homes);
    ForgetRowsThatStay(homes);
    for (int pass = 1;; ++pass) {
      const Buckets members(labels_, centres_.size());
      ARROW_RETURN_NOT_OK(MoveToMeans(members));
      const bool last =
          pass == kMaxLocalPasses || (pass >= kLocalPasses && !HasFarTooLarge(members));
      const int64_t dropped = last && plan_.fixed_count ? 0 : DropSmall(members);
      if (last) return Collect();
      ARROW_RETURN_NOT_OK(Split(members, ChooseSplits(members, dropped)));
      ARROW_RETURN_NOT_OK(Assign());
    }
  }

 private:
  bool IsFree(size_t c) const { return centres_[c].role == Role::kFree; }
  double Fill(const Buckets& members, size_t c) const {
    return static_cast<double>(members[c].size()) / (rate_ * plan_.target_size);
  }

  // A centre with one piece moves to its mean.
  Status Split(const Buckets& members, std::span<const int64_t> pieces) {
    std::vector<Matrix> parts(pieces.size());
    seed_ = Mix(seed_);
    ARROW_RETURN_NOT_OK(ParallelFor(threads_, std::ssize(pieces), [&](int64_t c) {
      if (pieces[c] < 1 || members[c].empty()) return Status::OK();
      return Divide(Gather(rows_, members[c]), dimension_, pieces[c], Hash(seed_, c))
          .Value(&parts[c]);
    }));
    for (size_t c = 0; c < parts.size(); ++c) {
      for (size_t i = 0; i < parts[c].size(); ++i) {
        Centre centre = {ShareVector({parts[c][i], dimension_}), centres_[c].group, Role::kFree};
        (i == 0 ? centres_[c] : centres_.emplace_back()) = std::move(centre);
      }
    }
    return Status::OK();
  }

  Status Assign() {
    std::vector<int32_t> kept;
    std::vector<const float*> centroids;
    std::vector<int32_t> groups;
    for (size_t c = 0; c < centres_.size(); ++c) {
      if (centres_[c].role == Role::kDropped) continue;
      kept.push_back(static_cast<int32_t>(c));
      centroids.push_back(centres_[c].values.get());
      groups.push_back(centres_[c].group);
    }
    const CentroidTree tree(centroids, groups, dimension_);
    ARROW_ASSIGN_OR_RAISE(labels_, tree.AssignAll(rows_, threads_));
    for (int32_t& label : labels_) label = kept[label];
    return Status::OK();
  }

  // Frees the neighbours that lose the largest shares of their rows.
  void FreeNeighbours(std::span<const int32_t> homes) {
    const Buckets members(homes, centres_.size());
    std::priority_queue<std::pair<double, size_t>> losers;
    double spare = plan_.thorough ? kSpareShare * static_cast<double>(plan_.pieces.size()) : 0;
    for (size_t c = 0; c < centres_.size(); ++c) {
      if (centres_[c].role != Role::kFixed) {
        spare -= Fill(members, c);
        continue;
      }
      const auto leaving = std::count_if(members[c].begin(), members[c].end(),
                                         [&](uint32_t row) { return IsFree(labels_[row]); });
      if (leaving == 0) continue;
      losers.emplace(static_cast<double>(leaving) / static_cast<double>(members[c].size()), c);
    }
    for (; !losers.empty() && (losers.top().first >= kLeavingShare || spare > 0); losers.pop()) {
      centres_[losers.top().second].role = Role::kFree;
      spare -= Fill(members, losers.top().second);
    }
  }

  void ForgetRowsThatStay(std::span<const int32_t> homes) {
    size_t kept = 0;
    for (size_t i = 0; i < rows_.size(); ++i) {
      if (centres_[homes[i]].role == Role::kFixed) continue;
      rows_[kept] = rows_[i];
      labels_[kept++] = labels_[i];
    }
    rows_.resize(kept);
    labels_.resize(kept);
  }

  Status MoveToMeans(const Buckets& members) {
    return ParallelFor(threads_, std::ssize(centres_), [&](int64_t c) {
      if (IsFree(c) && !members[c].empty()) {
        centres_[c].values = ShareVector(MeanOf(Gather(rows_, members[c]), dimension_));
      }
      return Status::OK();
    });
  }

  bool HasFarTooLarge(const Buckets& members) const {
    for (size_t c = 0; c < centres_.size() && !plan_.fixed_count; ++c) {
      if (IsFree(c) && Fill(members, c) > kFarTooLarge) return true;
    }
    return false;
  }

  // Infinite if it is the last.
  double DistanceToNearest(size_t c) const {
    float nearest = INFINITY;
    for (size_t other = 0; other < centres_.size(); ++other) {
      if (other == c || centres_[other].role == Role::kDropped) continue;
      nearest = std::min(nearest, kernels().l2(centres_[c].values.get(),
                                               centres_[other].values.get(), dimension_));
    }
    return nearest;
  }

  int64_t DropSmall(const Buckets& members) {
    int64_t dropped = 0;
    for (size_t c = 0; c < centres_.size(); ++c) {
      if (!IsFree(c) || Fill(members, c) >= kJoinBelow) continue;
      const double distance = DistanceToNearest(c);
      const double entries = static_cast<double>(members[c].size()) / rate_;
      if (std::isinf(distance) || entries * distance > plan_.join_allowance) continue;
      centres_[c].role = Role::kDropped;
      ++dropped;
    }
    return dropped;
  }

  // The largest make up for the dropped ones; unless the count is fixed, all that are too large
  // are split as well.
  std::vector<int64_t> ChooseSplits(const Buckets& members, int64_t spare) const {
    std::vector<int64_t> pieces(centres_.size(), Rebalancing::kUntouched);
    std::priority_queue<std::pair<double, size_t>> largest;
    for (size_t c = 0; c < centres_.size(); ++c) {
      if (IsFree(c)) largest.emplace(Fill(members, c), c);
    }
    for (; !largest.empty(); --spare) {
      const auto [fill, c] = largest.top();
      const bool needed = plan_.fixed_count
                              ? spare > 0
                              : fill > (spare > 0 ? 1 : kSplitSlack * plan_.split_above());
      if (!needed) break;
      largest.pop();
      pieces[c] = std::abs(pieces[c]) + 1;
      if (!plan_.fixed_count) pieces[c] = std::max<int64_t>(pieces[c], std::llround(fill));
      largest.emplace(Fill(members, c) / static_cast<double>(pieces[c]), c);
    }
    return pieces;
  }

  Reclustering Collect() const {
    Reclustering result = {.added = {.centroids = Matrix(0, dimension_)}};
    for (size_t c = 0; c < centres_.size(); ++c) {
      if (c < plan_.pieces.size()) result.replaced.push_back(centres_[c].role != Role::kFixed);
      if (!IsFree(c)) continue;
      result.added.centroids.Append(centres_[c].values.get());
      result.added.groups.push_back(centres_[c].group);
    }
    return result;
  }

  const Rebalancing& plan_;
  size_t dimension_;
  uint64_t seed_;
  int threads_;
  double rate_;
  std::vector<const float*> rows_;
  std::vector<int32_t> labels_;  // each row's centre
  std::vector<Centre> centres_;
};

}  // namespace

Result<Reclustering> Recluster(const PartitionTable& table, const Rebalancing& plan, Region region,
                               int threads) {
  return LocalKMeans(table, plan, region, threads).Run();
}

}  // namespace pilum
