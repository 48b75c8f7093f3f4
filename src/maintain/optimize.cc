#include "maintain/optimize.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/log.h"
#include "maintain/index_kinds.h"
#include "table/commit.h"
#include "table/versions.h"

namespace pilum {
namespace {

Result<OptimizedIndex> TryToOptimize(const SnapshotPtr& snapshot, const std::string& name,
                                     const OptimizeOptions& options, const Resources& resources,
                                     Handover handover) {
  const IndexRecord* record = snapshot->FindIndex(name);
  if (record == nullptr) return CommitConflict("another writer has dropped the index '", name, "'");
  return ReviseIndex(snapshot, KindOf(*record), *record, options, resources, handover);
}

}  // namespace

Result<std::vector<std::string>> IndexesToOptimize(const Snapshot& snapshot,
                                                   const OptimizeOptions& options) {
  if (options.num_indices_to_merge.value_or(0) < 0) {
    return InvalidInput("num_indices_to_merge cannot be negative, but is ",
                        *options.num_indices_to_merge);
  }
  if (!(options.drift_threshold >= 1)) {
    return InvalidInput("drift_threshold must be at least 1, not ", options.drift_threshold);
  }
  std::vector<std::string> names;
  for (const std::string& name : options.index_names) {
    ARROW_RETURN_NOT_OK(RequireIndex(snapshot, name).status());
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  }
  if (!names.empty()) return names;
  for (const IndexRecord& record : snapshot.indexes()) names.push_back(record.name);
  return names;
}

Result<OptimizedIndex> OptimizeIndex(const SnapshotPtr& snapshot, const std::string& name,
                                     const OptimizeOptions& options, const Resources& resources,
                                     Handover handover) {
  constexpr int kMaxAttempts = 20;
  const auto start = std::chrono::steady_clock::now();
  LoggedWork work(LogTopic::kMaintain, options.dry_run ? "planning to optimize" : "optimizing",
                  " index ", Quoted{name}, " of ", Quoted{snapshot->store()->uri()});
  SnapshotPtr base = snapshot;
  Result<OptimizedIndex> result = TryToOptimize(base, name, options, resources, handover);
  for (int attempt = 1; attempt < kMaxAttempts && !result.ok(); ++attempt) {
    if (KindOf(result.status()) != ErrorKind::kCommitConflict) break;
    ARROW_ASSIGN_OR_RAISE(SnapshotPtr latest, OpenLatest(base->store(), base));
    ARROW_RETURN_NOT_OK(CheckSameEpoch(*snapshot, *latest));
    if (latest->version() == base->version()) break;
    base = std::move(latest);
    work.Note(LogLevel::kInfo, "another writer got in first; starting again on version ",
              base->version());
    result = TryToOptimize(base, name, options, resources, handover);
  }
  ARROW_RETURN_NOT_OK(result.status());
  result->report.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  const OptimizeReport& report = result->report;
  work.Finish(report.action, " (", report.reason, "); ", report.rows_rewritten, " rows rewritten, ",
              report.bytes_written, " bytes written");
  return result;
}

}  // namespace pilum
