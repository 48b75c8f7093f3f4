#include "maintain/maintenance_policy.h"

#include <algorithm>
#include <cmath>

namespace pilum {

bool MaintenancePolicy::IsDue(const IndexBacklog& backlog) const {
  const auto exceeds = [&](int64_t rows, double limit) {
    return rows > harmless_rows && static_cast<double>(rows) >= limit;
  };
  const auto indexed = static_cast<double>(backlog.indexed);
  return backlog.is_overdue ||
         exceeds(backlog.unindexed, unindexed_per_root * std::sqrt(indexed)) ||
         exceeds(backlog.deleted, deleted_share * indexed);
}

bool MaintenancePolicy::IsCleanUpDue(int64_t expired_versions, int64_t kept_versions) const {
  return static_cast<double>(expired_versions) >=
         std::max(expired_share * static_cast<double>(kept_versions), 1.0);
}

}  // namespace pilum
