#include "maintain/maintain.h"

#include <utility>

#include "base/parallel.h"
#include "maintain/index_kinds.h"
#include "maintain/maintenance_policy.h"
#include "maintain/optimize.h"
#include "table/cleanup.h"
#include "table/commit.h"
#include "table/compact.h"
#include "table/old_manifests.h"
#include "table/versions.h"

namespace pilum {
namespace {

std::string WhyNotDue(const IndexBacklog& backlog) {
  if (backlog.unindexed + backlog.deleted == 0) return "no new rows";
  return Concat("too little has changed: ", backlog.unindexed, " new and ", backlog.deleted,
                " deleted rows");
}

class Maintenance {
 public:
  Maintenance(SnapshotPtr known, const MaintainOptions& options, const Resources& resources,
              const std::function<void(const SnapshotPtr&)>& reached)
      : latest_(std::move(known)), options_(options), resources_(resources), reached_(reached) {}

  // Compaction comes first, so that the indexes read their new rows from few files.
  Result<MaintainReport> Run() {
    ARROW_RETURN_NOT_OK(Refresh());
    RunStep([&] { return Compact(); });
    const std::vector<IndexRecord> indexes = latest_->indexes();
    for (const IndexRecord& index : indexes) RunStep([&] { return Optimize(index.name); });
    RunStep([&] { return Clean(); });
    ARROW_RETURN_NOT_OK(failure_);
    return std::move(report_);
  }

 private:
  void MoveTo(SnapshotPtr version) {
    latest_ = std::move(version);
    if (!options_.dry_run) reached_(latest_);
  }

  Status Refresh() {
    ARROW_ASSIGN_OR_RAISE(SnapshotPtr latest, OpenLatest(latest_->store(), latest_));
    MoveTo(std::move(latest));
    return Status::OK();
  }

  // It plans again if another writer, or the clean-up of another handle, got in its way.
  void RunStep(const std::function<Status()>& step) {
    constexpr int kMaxPlans = 10;
    if (KindOf(failure_) == ErrorKind::kInterrupted) return;
    Status status = step();
    for (int plan = 1; plan < kMaxPlans; ++plan) {
      const ErrorKind kind = KindOf(status);
      if (kind != ErrorKind::kCommitConflict && kind != ErrorKind::kNotFound) break;
      const int64_t version = latest_->version();
      if (!Refresh().ok() || latest_->version() == version) break;
      status = step();
    }
    if (failure_.ok() || KindOf(status) == ErrorKind::kInterrupted) failure_ = std::move(status);
  }

  Status Compact() {
    ARROW_ASSIGN_OR_RAISE(report_.compaction, PlanCompaction(*latest_, policy_.compaction));
    const CompactReport& plan = report_.compaction;
    if (options_.dry_run || plan.fragments_removed + plan.bytes_written == 0) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(Compacted done, CompactFragments(latest_, policy_.compaction));
    report_.compaction = done.report;
    MoveTo(std::move(done.snapshot));
    return Status::OK();
  }

  Status Optimize(const std::string& name) {
    const IndexRecord* record = latest_->FindIndex(name);
    if (record == nullptr) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const IndexBacklog backlog, KindOf(*record).Backlog(*latest_, *record));
    if (!policy_.IsDue(backlog)) {
      report_.indices.push_back({name, "none", WhyNotDue(backlog), backlog.loss_ratio});
      return Status::OK();
    }
    ARROW_ASSIGN_OR_RAISE(OptimizedIndex done,
                          OptimizeIndex(latest_, name, {.dry_run = options_.dry_run}, resources_,
                                        Handover::kPrepared));
    report_.indices.push_back(std::move(done.report));
    MoveTo(std::move(done.snapshot));
    return Status::OK();
  }

  Status Clean() {
    ARROW_RETURN_NOT_OK(Refresh());
    if (options_.recurring) {
      Store& store = *latest_->store();
      ARROW_ASSIGN_OR_RAISE(const int64_t previous, ReadCutoff(store));
      ARROW_ASSIGN_OR_RAISE(const int64_t cutoff,
                            ChooseCutoff(store, previous, latest_->version(), options_.older_than));
      if (!policy_.IsCleanUpDue(cutoff - previous, latest_->version() + 1 - cutoff)) {
        return Status::OK();
      }
    }
    const CleanupOptions cleanup = {.older_than = options_.older_than,
                                    .readers = &latest_->family(),
                                    .dry_run = options_.dry_run};
    return CleanUp(latest_->store(), cleanup).Value(&report_.cleanup);
  }

  const MaintenancePolicy policy_;
  SnapshotPtr latest_;
  const MaintainOptions& options_;
  const Resources& resources_;
  const std::function<void(const SnapshotPtr&)>& reached_;
  MaintainReport report_;
  Status failure_;
};

}  // namespace

Status CheckMaintainOptions(std::chrono::microseconds older_than, const Resources& resources) {
  if (older_than.count() < 0) return InvalidInput("older_than must not be negative");
  if (resources.memory_limit.value_or(1) <= 0) return InvalidInput("memory_limit must be positive");
  return ResolveThreads(resources.num_threads).status();
}

Result<MaintainReport> Maintain(SnapshotPtr known, const MaintainOptions& options,
                                const Resources& resources,
                                const std::function<void(const SnapshotPtr&)>& reached) {
  ARROW_RETURN_NOT_OK(CheckMaintainOptions(options.older_than, resources));
  return Maintenance(std::move(known), options, resources, reached).Run();
}

}  // namespace pilum
