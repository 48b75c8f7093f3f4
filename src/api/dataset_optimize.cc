// The method of Dataset that maintains its indexes.
#include "api/handle.h"
#include "maintain/optimize.h"
#include "pilum/dataset.h"

namespace pilum {

Result<std::vector<OptimizeReport>> Dataset::OptimizeIndices(const OptimizeOptions& options,
                                                             const Resources& resources) {
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr snapshot, handle_->Latest());
  ARROW_ASSIGN_OR_RAISE(const auto names, IndexesToOptimize(*snapshot, options));
  std::vector<OptimizeReport> reports;
  for (const std::string& name : names) {
    ARROW_ASSIGN_OR_RAISE(OptimizedIndex optimized,
                          OptimizeIndex(snapshot, name, options, resources));
    snapshot = std::move(optimized.snapshot);
    if (!options.dry_run) handle_->Advance(snapshot);
    reports.push_back(std::move(optimized.report));
  }
  return reports;
}

}  // namespace pilum
