#include "build/build.h"

#include <utility>

#include "build/calibrate.h"
#include "build/map.h"
#include "build/reduce.h"
#include "build/train.h"
#include "index/sample.h"
#include "index/table_file.h"
#include "table/index_commit.h"

namespace pilum {
namespace {

struct Trained {
  BuildContext context;
  RowSet rows;
  ModelPtr model;
};

// With a given model it only checks and plans.
Result<Trained> Train(const SnapshotPtr& snapshot, const std::string& column_name,
                      const IndexOptions& options, ModelPtr model, const Resources& resources) {
  ARROW_ASSIGN_OR_RAISE(const auto column, snapshot->OpenVectorColumn(column_name));
  IndexSpec spec;
  TrainingStart start;
  if (model != nullptr) {
    ARROW_RETURN_NOT_OK(model->CheckFits(column->type(), column_name));
    spec = model->spec();
  } else {
    ARROW_ASSIGN_OR_RAISE(spec, IndexSpec::Resolve(options, column->type(), column_name));
    ARROW_ASSIGN_OR_RAISE(start, TrainingStart::FromOptions(options, spec));
    if (options.warm_start && !spec.num_partitions && !spec.target_partition_size) {
      spec.num_partitions = std::ssize(start.clustering->centroids);
    }
  }
  const VectorSource source(column, spec.space);
  ARROW_ASSIGN_OR_RAISE(const RowSet rows, snapshot->LiveRows());
  ARROW_ASSIGN_OR_RAISE(const int64_t entries, EstimateEntries(source, rows));
  const int64_t partitions =
      model != nullptr ? std::ssize(model->centroids()) : start.Partitions(spec, entries);
  ARROW_ASSIGN_OR_RAISE(BuildContext context,
                        BuildContext::Make(snapshot, source, resources, spec, entries, partitions));
  if (model == nullptr) {
    ARROW_ASSIGN_OR_RAISE(model, TrainModel(context, rows, entries, spec, start));
  }
  return Trained{std::move(context), rows, std::move(model)};
}

Status MapAndReduce(const BuildContext& context, const RowSet& rows, PartitionTable& table,
                    NewFiles& new_files) {
  ARROW_ASSIGN_OR_RAISE(const MappedRows mapped,
                        MapRows(context, table, *table.MakePartitioner(), rows));
  table.skipped = mapped.skipped;
  return ReduceRuns(context, {.fresh = &mapped}, table, new_files).status();
}

}  // namespace

Result<ModelPtr> TrainIndexModel(const SnapshotPtr& snapshot, const std::string& column,
                                 const IndexOptions& options, const Resources& resources) {
  ARROW_ASSIGN_OR_RAISE(const Trained trained,
                        Train(snapshot, column, options, nullptr, resources));
  return trained.model;
}

Result<PartitionTable> BuildTable(const BuildContext& context, ModelPtr model, const RowSet& rows,
                                  NewFiles& new_files) {
  PartitionTable table = PartitionTable::Empty(std::move(model));
  ARROW_RETURN_NOT_OK(MapAndReduce(context, rows, table, new_files));
  // Counting deleted rows as covered keeps the set a plain range.
  ARROW_ASSIGN_OR_RAISE(const RowSet live, context.snapshot->LiveRows());
  table.covered = RowSet::Range(0, context.snapshot->next_row_id()).Subtract(live.Subtract(rows));
  table.baseline_loss = table.AverageLoss();
  ARROW_ASSIGN_OR_RAISE(table.calibration, Calibrate(context, table));
  return table;
}

Result<SnapshotPtr> CreateIndex(const SnapshotPtr& snapshot, const std::string& column,
                                const CreateIndexOptions& options, const Resources& resources) {
  const std::string name = options.name.value_or(column + "_idx");
  if (name.empty()) return InvalidInput("an index's name cannot be empty");
  if (!options.replace && snapshot->FindIndex(name) != nullptr) {
    return InvalidInput("index '", name, "' already exists; give another name, or set replace");
  }
  ARROW_ASSIGN_OR_RAISE(const Trained trained,
                        Train(snapshot, column, options.index,
                              options.model ? options.model->impl() : nullptr, resources));
  NewFiles new_files(snapshot->store());
  ARROW_ASSIGN_OR_RAISE(PartitionTable table,
                        BuildTable(trained.context, trained.model, trained.rows, new_files));
  ARROW_ASSIGN_OR_RAISE(const IndexRecord record,
                        SaveTable(table, name, trained.context.source.column().field_id(),
                                  *snapshot->store(), new_files));
  Result<SnapshotPtr> committed = CommitIndex(
      snapshot, name, "create_index",
      [&](const Snapshot&, const IndexRecord* current) -> Result<std::optional<IndexRecord>> {
        if (current == nullptr || options.replace) return record;
        return CommitConflict("another writer created index '", name, "' during the build");
      });
  new_files.Settle(committed.status());
  return committed;
}

}  // namespace pilum
