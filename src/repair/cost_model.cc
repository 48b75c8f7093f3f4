#include "repair/cost_model.h"

#include <cmath>

#include "repair/repair_policy.h"

namespace pilum {
namespace {

double QueryWeight(double surge) { return 1 + kRepairPolicy.new_rows_weight * surge; }

// The loss that new centroids would remove, in entries. `changed` is a share of the partition.
double Misfit(const PartitionHealth& health, double changed) {
  const double offset = health.loss > 0 ? health.offset_loss / health.loss : 0;
  // Recent entries that lie to one side are the start of a new cluster, long before they move the
  // mean. By chance, any entries lie to one side by the loss of one of them.
  const double one_sided = static_cast<double>(health.recent) * health.recent_bias - 1;
  return offset * static_cast<double>(health.size) + std::max(one_sided, 0.0) +
         changed * kRepairPolicy.overfit_entries;
}

}  // namespace

double CostModel::Surge(const PartitionHealth& health) const {
  const auto recent = static_cast<double>(health.recent);
  const double usual =
      kRepairPolicy.usual_recent_ratio * recent_share * static_cast<double>(health.size);
  const double excess = recent - usual - std::sqrt(recent);
  return excess > 0 ? excess / recent : 0;
}

double CostModel::BestSize(double surge) const {
  return target_size / std::sqrt(QueryWeight(headroom * surge));
}

int64_t CostModel::BestPieces(double size, double surge) const {
  const double ideal = size / BestSize(surge);
  const double fewer = std::max(std::floor(ideal), 1.0);
  return std::llround(ideal * ideal > fewer * (fewer + 1) ? fewer + 1 : fewer);
}

double CostModel::JoinSaving(double size, double gap) const {
  // n * n / target_size has the slope 2 in the partitions that take the entries.
  const double saving = size * size / target_size + target_size - 2 * size;
  if (size * gap == 0) return saving;
  return saving - kRepairPolicy.loss_weight * size * gap / average_loss;
}

double CostModel::Saving(const PartitionHealth& health, int64_t pieces, double gap) const {
  const auto size = static_cast<double>(health.size);
  const double changed = std::min(static_cast<double>(health.changes) / Cost(size), 1.0);
  // A better size counts only as far as the partition has changed. K-means leaves sizes uneven for
  // good reasons, and what could not be split or joined would else be tried at every call.
  const auto credited = [&](double saving) { return std::min(saving, saving * changed); };
  if (pieces == 0) return credited(JoinSaving(size, gap));
  const double surge = Surge(health);
  const auto count = static_cast<double>(pieces);
  const double scan = QueryWeight(headroom * surge) * size * size / target_size;
  return credited(scan - scan / count - (count - 1) * target_size) +
         QueryWeight(surge) * kRepairPolicy.loss_weight * Misfit(health, changed);
}

}  // namespace pilum
