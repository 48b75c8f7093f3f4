#include "repair/balance_policy.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>
#include <utility>

#include "repair/neighbours.h"

namespace pilum {
namespace {

// Times the target size.
constexpr double kSplitAbove = 1.25;
constexpr double kSplitGladlyAbove = 1;    // if it is rewritten anyway, and more are wanted
constexpr double kSplitTopicAbove = 0.95;  // where a new topic gathers
// A partition has changed once this share of it came or went.
constexpr double kChangedShare = 0.3;
constexpr int64_t kLeastChanges = 8;
// It is recentred if that would save this share of its loss.
constexpr double kOffsetShare = 0.05;

// For the number of partitions, times what a fresh build would choose.
struct CountRules {
  double least;
  double least_under_way;  // if some partitions are replaced anyway
  double after_splits;
  double after_joins;
  double most;
};
constexpr CountRules kAsAsked = {0.89, 0.89, 1.05, 1.15, 1.25};
// A lead makes up for centroids that are placed a few at a time.
constexpr CountRules kWithLead = {0.89, 1, 1.12, 1.15, 1.4};

bool HasChanged(const PartitionHealth& health, double share) {
  return static_cast<double>(health.changes) >= share * static_cast<double>(health.size);
}

// Whether rows of another kind are gathering in it. That costs queries like them dearly, long
// before it shows in the partition's size.
bool IsInvaded(const PartitionHealth& health) {
  constexpr double kInvadingShare = 0.1;
  constexpr double kInvadingBias = 0.3;
  constexpr double kChanceBias = 2;  // times what is expected
  const int64_t recent = std::min(health.recent, health.changes);
  return health.added > 0 && recent >= kLeastChanges &&
         static_cast<double>(recent) >= kInvadingShare * static_cast<double>(health.size) &&
         health.recent_bias > kInvadingBias + kChanceBias / static_cast<double>(recent);
}

int64_t Times(double factor, int64_t count) {
  return std::llround(factor * static_cast<double>(count));
}

class Balancer {
 public:
  Balancer(const Survey& survey, const Merges& merges)
      : survey_(survey), merges_(merges), health_(survey.partitions), count_(std::ssize(health_)) {
    const IndexSpec& spec = survey.table.model->spec();
    rules_ = spec.num_partitions || spec.target_partition_size ? kAsAsked : kWithLead;
    wanted_ = std::max(spec.PartitionsFor(survey.size),
                       std::min(count_, spec.num_partitions.value_or(0)));
    const double target = static_cast<double>(survey.size) / static_cast<double>(wanted_);
    plan_ = {.pieces = std::vector(health_.size(), Rebalancing::kUntouched),
             .target_size = target,
             .fixed_count = spec.num_partitions.has_value(),
             .join_allowance = 2 * target * survey.average_loss};
    for (const PartitionHealth& health : health_) {
      change_rate_ += static_cast<double>(health.changes) / static_cast<double>(survey.size);
    }
  }

  Rebalancing Choose() {
    if (count_ == 1 && wanted_ == 1) return plan_;
    const int64_t before = count_;
    for (size_t p = 0; p < health_.size(); ++p) JudgePartition(p);
    if (plan_.fixed_count) {
      JoinSmallest(wanted_);
      UndoSplits(wanted_);
      SplitLargest(IsBehind() ? wanted_ : before, /*any=*/!IsBehind());
    } else if (IsBehind()) {
      SplitLargest(Times(rules_.after_splits, Reachable()), /*any=*/false);
    } else if (static_cast<double>(count_) > rules_.most * static_cast<double>(wanted_)) {
      JoinSmallest(Times(rules_.after_joins, wanted_));
    }
    SpendBudget();
    for (const int64_t pieces : plan_.pieces) {
      plan_.joins += static_cast<int>(pieces == 0);
      plan_.recentres += static_cast<int>(pieces == 1);
      plan_.splits += static_cast<int>(pieces > 1);
    }
    return plan_;
  }

 private:
  double Fill(size_t p) const { return static_cast<double>(health_[p].size) / plan_.target_size; }
  int64_t Pieces(size_t p) const { return std::abs(plan_.pieces[p]); }
  double PieceFill(size_t p) const { return Fill(p) / static_cast<double>(Pieces(p)); }

  // Rows that are all alike have no loss but for the centroid's offset.
  bool IsDivisible(size_t p) const {
    return health_[p].size >= kLeastChanges && health_[p].offset_loss < 0.999999 * health_[p].loss;
  }

  void Set(size_t p, int64_t pieces) {
    count_ += pieces - Pieces(p);
    plan_.pieces[p] = pieces;
  }

  // Whether rows come to it faster than to the index as a whole, beyond any chance.
  bool IsCrowded(size_t p) const {
    constexpr double kStandardErrors = 4;
    constexpr double kCrowdedShare = 0.15;
    const PartitionHealth& health = health_[p];
    const double expected = change_rate_ * static_cast<double>(health.size);
    const auto recent = static_cast<double>(std::min(health.recent, health.changes));
    return health.added > 0 && recent >= kLeastChanges &&
           recent >= kCrowdedShare * static_cast<double>(health.size) &&
           recent > expected + kStandardErrors * std::sqrt(expected);
  }

  void SplitToSize(size_t p) { Set(p, std::max<int64_t>(std::llround(Fill(p)), 2)); }

  // The entries that replacing it adds to those that merges rewrite.
  double ExtraEntries(size_t p) const {
    int64_t entries = 0;
    for (const Run& run : survey_.table.partitions[p].runs) {
      if (!merges_.Includes(p, run)) entries += run.moments.count;
    }
    return static_cast<double>(entries);
  }

  bool IsPlanned(size_t p) const { return plan_.pieces[p] != Rebalancing::kUntouched; }

  // If a rebalance is due, up to half of what is left of the budget goes to the partitions that
  // have changed most, and the rest to neighbours.
  void SpendBudget() {
    constexpr double kThoroughShare = 0.75;  // of the budget is left
    constexpr double kStaleRate = 0.06;
    constexpr double kLeastSpareShare = 0.005;
    double spare = survey_.budget() - static_cast<double>(survey_.added + merges_.kept);
    bool due = false;
    bool topic = false;
    for (size_t p = 0; p < health_.size(); ++p) {
      if (IsPlanned(p)) spare -= ExtraEntries(p);
      due = due || IsPlanned(p) || IsCrowded(p);
      topic = topic || IsCrowded(p) || IsInvaded(health_[p]);
    }
    plan_.thorough = spare > kThoroughShare * survey_.budget();
    if (!due && !(plan_.thorough && change_rate_ > kStaleRate)) return;
    spare -= RenewMostChanged(spare / 2);
    plan_.spare = std::max(spare, kLeastSpareShare * static_cast<double>(survey_.size));
    plan_.sow = topic && !plan_.fixed_count;
  }

  // Returns how many of the entries it has spent.
  double RenewMostChanged(double entries) {
    constexpr double kWorthwhileShare = 0.1;
    std::priority_queue<std::pair<double, size_t>> changed;
    for (size_t p = 0; p < health_.size(); ++p) {
      const PartitionHealth& health = health_[p];
      if (IsPlanned(p) || !IsDivisible(p) || !HasChanged(health, kWorthwhileShare)) continue;
      changed.emplace(static_cast<double>(health.changes) / static_cast<double>(health.size), p);
    }
    const int64_t enough = Times(rules_.after_splits, Reachable());
    double spent = 0;
    for (; !changed.empty(); changed.pop()) {
      const size_t p = changed.top().second;
      if (spent + ExtraEntries(p) > entries) continue;
      spent += ExtraEntries(p);
      const bool topic = IsCrowded(p);
      const double limit = topic && plan_.thorough ? kSplitTopicAbove : kSplitGladlyAbove;
      Set(p, !plan_.fixed_count && (topic || count_ < enough) && Fill(p) > limit ? 2 : 1);
    }
    return spent;
  }

  void JudgePartition(size_t p) {
    const PartitionHealth& health = health_[p];
    if (IsInvaded(health) && IsDivisible(p)) {
      Fill(p) > kSplitTopicAbove ? SplitToSize(p) : Set(p, 1);
      return;
    }
    if (health.changes == 0 || !HasChanged(health, kChangedShare)) return;
    if (Fill(p) < kJoinBelow && health.changes > health.added && TryJoin(p)) return;
    if (health.changes < kLeastChanges) return;
    const bool may_have_grown = health.added > 0 || survey_.table.upkeep.deferred;
    if (Fill(p) > kSplitAbove && may_have_grown && IsDivisible(p)) {
      SplitToSize(p);
    } else if (health.offset_loss > kOffsetShare * health.loss) {
      Set(p, 1);
    }
  }

  // The count that is wanted, less what would have to come out of partitions that are far too large
  // and were left so by the last attempt.
  int64_t Reachable() const {
    double count = static_cast<double>(wanted_);
    for (size_t p = 0; p < health_.size(); ++p) {
      if (Fill(p) > 4 && Pieces(p) == 1) count -= Fill(p) - 1;
    }
    return std::llround(count);
  }

  bool IsBehind() const {
    const bool under_way =
        std::any_of(plan_.pieces.begin(), plan_.pieces.end(),
                    [](int64_t pieces) { return pieces != Rebalancing::kUntouched; });
    const double least = under_way ? rules_.least_under_way : rules_.least;
    return static_cast<double>(count_) < least * static_cast<double>(Reachable());
  }

  void SplitLargest(int64_t count, bool any) {
    constexpr double kSomeChange = 0.03;
    std::priority_queue<std::pair<double, size_t>> largest;
    for (size_t p = 0; p < health_.size() && count_ < count; ++p) {
      if (Pieces(p) > 0 && IsDivisible(p) && (any || HasChanged(health_[p], kSomeChange))) {
        largest.emplace(PieceFill(p), p);
      }
    }
    while (count_ < count && !largest.empty() && (any || largest.top().first > 1)) {
      const size_t p = largest.top().second;
      largest.pop();
      Set(p, Pieces(p) + 1);
      largest.emplace(PieceFill(p), p);
    }
  }

  void UndoSplits(int64_t count) {
    std::priority_queue<std::pair<double, size_t>> smallest;
    for (size_t p = 0; p < health_.size(); ++p) {
      if (Pieces(p) > 1) smallest.emplace(-PieceFill(p), p);
    }
    while (count_ > count && !smallest.empty()) {
      const size_t p = smallest.top().second;
      smallest.pop();
      Set(p, Pieces(p) == 2 ? Rebalancing::kUntouched : Pieces(p) - 1);
      if (Pieces(p) > 1) smallest.emplace(-PieceFill(p), p);
    }
  }

  void JoinSmallest(int64_t count) {
    if (count_ <= count) return;
    std::vector<size_t> order(health_.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](size_t a, size_t b) { return health_[a].size < health_[b].size; });
    for (const size_t p : order) {
      if (count_ <= count || Fill(p) >= 1) break;
      if (Pieces(p) == 1) TryJoin(p);
    }
  }

  bool TryJoin(size_t p) {
    if (!neighbours_) neighbours_.emplace(survey_.table, *survey_.partitioner);
    neighbours_->Start(p);
    std::optional<Probe> heir = neighbours_->Next();
    while (heir && Pieces(heir->partition) == 0) heir = neighbours_->Next();
    if (!heir || static_cast<double>(health_[p].size) * heir->distance > plan_.join_allowance) {
      return false;
    }
    Set(p, 0);
    return true;
  }

  const Survey& survey_;
  const Merges& merges_;
  std::span<const PartitionHealth> health_;
  int64_t count_;  // of partitions, under the plan so far
  int64_t wanted_ = 0;
  CountRules rules_ = {};
  double change_rate_ = 0;  // changes per entry, over the index
  Rebalancing plan_;
  std::optional<Neighbours> neighbours_;
};

}  // namespace

Rebalancing ChooseRebalancing(const Survey& survey, const Merges& merges) {
  return Balancer(survey, merges).Choose();
}

}  // namespace pilum
