#include "maintain/optimize.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "ivf/sample.h"
#include "ivf/table_file.h"
#include "ivf/vector_index.h"
#include "maintain/repair.h"
#include "scalar/scalar_index.h"
#include "table/commit.h"
#include "table/index_commit.h"
#include "table/versions.h"

namespace pilum {
namespace {

// Enough for any repair, so that the plan does not depend on the memory limit.
Result<BuildContext> ContextFor(const SnapshotPtr& snapshot, const IndexRecord& record,
                                const PartitionTable& table, const Resources& resources) {
  ARROW_ASSIGN_OR_RAISE(const VectorSource source, SourceOf(*snapshot, record));
  ARROW_ASSIGN_OR_RAISE(const RowSet live, snapshot->LiveRows());
  ARROW_ASSIGN_OR_RAISE(const int64_t added, EstimateEntries(source, live.Subtract(table.covered)));
  const IndexSpec& spec = table.model->spec();
  const int64_t entries = table.live_count() + added;
  return BuildContext::Make(
      snapshot, source, resources, spec, entries,
      std::max<int64_t>(std::ssize(table.partitions), spec.MostPartitionsFor(entries)));
}

int64_t BytesOfNewFiles(const IndexRecord& record, const IndexRecord& old) {
  int64_t bytes = 0;
  for (const FileRef& file : record.files) {
    if (std::find(old.files.begin(), old.files.end(), file) == old.files.end()) bytes += file.size;
  }
  return bytes;
}

Result<OptimizedIndex> OptimizeVectorIndex(const SnapshotPtr& snapshot, const IndexRecord& old,
                                           const OptimizeOptions& options,
                                           const Resources& resources) {
  ARROW_ASSIGN_OR_RAISE(PartitionTable table, OpenTable(*snapshot, old));
  ARROW_ASSIGN_OR_RAISE(const BuildContext context, ContextFor(snapshot, old, table, resources));
  ARROW_ASSIGN_OR_RAISE(Survey survey, SurveyIndex(context, std::move(table)));
  const Plan plan = MakePlan(survey, options);
  OptimizeReport report = {.index_name = old.name,
                           .action = ActionName(plan.action),
                           .reason = plan.reason,
                           .loss_ratio = survey.loss_ratio(),
                           .rows_rewritten = plan.rewritten};
  if (options.dry_run || plan.action == Action::kNone) return OptimizedIndex{snapshot, report};

  NewFiles new_files(snapshot->store());
  ARROW_ASSIGN_OR_RAISE(Repaired repaired, Repair(context, std::move(survey), plan, new_files));
  ARROW_ASSIGN_OR_RAISE(const IndexRecord record, SaveTable(repaired.table, old.name, old.field_id,
                                                            *snapshot->store(), new_files));
  const Result<SnapshotPtr> committed = ReplaceIndex(snapshot, old, record, "optimize_index");
  new_files.Settle(committed.status());
  ARROW_RETURN_NOT_OK(committed.status());
  report.rows_rewritten = repaired.rewritten;
  report.bytes_written = BytesOfNewFiles(record, old);
  return OptimizedIndex{*committed, report};
}

Result<OptimizedIndex> TryToOptimize(const SnapshotPtr& snapshot, const std::string& name,
                                     const OptimizeOptions& options, const Resources& resources) {
  const IndexRecord* record = snapshot->FindIndex(name);
  if (record == nullptr) return CommitConflict("another writer has dropped the index '", name, "'");
  if (record->kind == IndexKind::kVector) {
    return OptimizeVectorIndex(snapshot, *record, options, resources);
  }
  ARROW_ASSIGN_OR_RAISE(OptimizedScalarIndex scalar,
                        OptimizeScalarIndex(snapshot, name, options, resources));
  return OptimizedIndex{std::move(scalar.snapshot), std::move(scalar.report)};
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
                                     const OptimizeOptions& options, const Resources& resources) {
  constexpr int kMaxAttempts = 20;
  const auto start = std::chrono::steady_clock::now();
  SnapshotPtr base = snapshot;
  Result<OptimizedIndex> result = TryToOptimize(base, name, options, resources);
  for (int attempt = 1; attempt < kMaxAttempts && !result.ok(); ++attempt) {
    if (KindOf(result.status()) != ErrorKind::kCommitConflict) break;
    ARROW_ASSIGN_OR_RAISE(SnapshotPtr latest, OpenLatest(base->store(), base));
    ARROW_RETURN_NOT_OK(CheckSameEpoch(*snapshot, *latest));
    if (latest->version() == base->version()) break;
    base = std::move(latest);
    result = TryToOptimize(base, name, options, resources);
  }
  ARROW_RETURN_NOT_OK(result.status());
  result->report.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace pilum
