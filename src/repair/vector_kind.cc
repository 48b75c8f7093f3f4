#include "repair/vector_kind.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "builder/build.h"
#include "ivf/sample.h"
#include "ivf/table_file.h"
#include "ivf/vector_index.h"
#include "repair/current_model.h"
#include "repair/repair.h"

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

class VectorIndexKind final : public IndexKind {
 public:
  IndexFamily family() const override { return IndexFamily::kVector; }

  Result<IndexRecord> Build(const IndexJob& job, const IndexRequest& request) const override {
    return BuildVectorIndex(job, request);
  }

  Result<IndexRevision> Optimize(const IndexJob& job, const IndexRecord& old,
                                 const OptimizeOptions& options) const override {
    ARROW_ASSIGN_OR_RAISE(PartitionTable table, OpenTable(*job.snapshot, old));
    ARROW_ASSIGN_OR_RAISE(const BuildContext context,
                          ContextFor(job.snapshot, old, table, job.resources));
    ARROW_ASSIGN_OR_RAISE(Survey survey, SurveyIndex(context, std::move(table)));
    const Plan plan = MakePlan(survey, options);
    IndexRevision revision = {{.action = ActionName(plan.action),
                               .reason = plan.reason,
                               .loss_ratio = survey.loss_ratio(),
                               .rows_rewritten = plan.rewritten}};
    if (options.dry_run || plan.action == Action::kNone) return revision;
    if (const LoggedWork* work = LoggedWork::Current()) {
      work->Note(LogLevel::kInfo, "chose to ", revision.report.action, " (", plan.reason, ")");
    }

    ARROW_ASSIGN_OR_RAISE(Repaired repaired,
                          Repair(context, std::move(survey), plan, job.new_files));
    ARROW_ASSIGN_OR_RAISE(revision.record, SaveTable(repaired.table, old.name, old.field_id,
                                                     *job.snapshot->store(), job.new_files));
    revision.report.rows_rewritten = repaired.rewritten;
    return revision;
  }

  Result<IndexStats> Stats(const Snapshot& snapshot, const IndexRecord& record) const override {
    ARROW_ASSIGN_OR_RAISE(IndexStats stats, VectorIndexStats(snapshot, record));
    ARROW_ASSIGN_OR_RAISE(const VectorIndexPtr index, VectorIndex::Open(snapshot, record));
    stats.partition_sizes = InOrderOfCurrentModel(index->table(), std::move(stats.partition_sizes));
    return stats;
  }

  Status Prewarm(const Snapshot& snapshot, const IndexRecord& record) const override {
    ARROW_ASSIGN_OR_RAISE(const VectorIndexPtr index, VectorIndex::Open(snapshot, record));
    return index->Prewarm();
  }

  Status Preload(const Snapshot& snapshot, const IndexRecord& record) const override {
    ARROW_ASSIGN_OR_RAISE(const VectorIndexPtr index, VectorIndex::Open(snapshot, record));
    std::vector<const CheckedFile*> files;
    for (const auto& file : index->files()) files.push_back(file.get());
    return PreloadChecksums(files);
  }
};

}  // namespace

const IndexKind& KindOfVectorIndex() {
  static const VectorIndexKind kind;
  return kind;
}

}  // namespace pilum
