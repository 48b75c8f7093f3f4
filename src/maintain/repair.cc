#include "maintain/repair.h"

#include <utility>

#include "build/build.h"
#include "build/calibrate.h"
#include "build/reduce.h"
#include "build/train.h"
#include "maintain/scrub.h"

namespace pilum {
namespace {

// An index is calibrated again once this share of its entries came or went.
constexpr double kRecalibrationShare = 0.15;

TrainingStart WarmStart(const PartitionTable& table) {
  Clustering clustering = {.centroids = Matrix(0, table.model->dimension())};
  for (const Partition& partition : table.partitions) {
    clustering.centroids.Append(partition.centroid.values.get());
    clustering.groups.push_back(partition.centroid.group);
  }
  return {.clustering = std::move(clustering),
          .quantizer_state = table.model->parts().quantizer_state};
}

TrainingStart StartOfRetraining(const Survey& survey, const Plan& plan) {
  const PartitionTable& table = survey.table;
  const Model& model = *table.model;
  // A provisional model has several centroids only if they were supplied.
  if (model.parts().provisional && table.partitions.size() > 1) {
    TrainingStart start = WarmStart(table);
    start.keep_clustering = true;
    return start;
  }
  // A warm start can carry a codeword over, and with it a deleted row.
  const bool cold =
      plan.full || model.parts().provisional || survey.size < MinTrainingEntries(model.spec());
  return cold ? TrainingStart() : WarmStart(table);
}

Result<Repaired> Rebuild(const BuildContext& context, const Survey& survey,
                         const TrainingStart& start, NewFiles& new_files) {
  ARROW_ASSIGN_OR_RAISE(ModelPtr model, TrainModel(context, survey.live, survey.size,
                                                   survey.table.model->spec(), start));
  ARROW_ASSIGN_OR_RAISE(PartitionTable table,
                        BuildTable(context, std::move(model), survey.live, new_files));
  return Repaired{std::move(table), survey.size};
}

// A full merge that needs a new model. That is no training, so the drift is still there to see.
Result<Repaired> Scrub(const BuildContext& context, const Survey& survey,
                       const TrainingStart& start, NewFiles& new_files) {
  ARROW_ASSIGN_OR_RAISE(Repaired repaired, Rebuild(context, survey, start, new_files));
  repaired.table.baseline_loss /= survey.loss_ratio();
  return repaired;
}

Result<int64_t> WriteSegment(const BuildContext& context, const RowSet& live,
                             const MappedRows& mapped, const Merges& merges, PartitionTable& table,
                             NewFiles& new_files) {
  const ReduceJob job = {
      .fresh = &mapped,
      .merge = [&](size_t partition, const Run& run) { return merges.Includes(partition, run); },
      .keep = live};
  return ReduceRuns(context, job, table, new_files);
}

// Makes a merge of all runs measure their moments afresh, and the table start a new file.
void ForgetHistory(PartitionTable& table) {
  table.files.clear();
  if (table.retired.empty()) return;
  for (Partition& partition : table.partitions) {
    for (Run& run : partition.runs) run.moments.count = -1;
  }
}

Status Recalibrate(const BuildContext& context, PartitionTable& table) {
  const auto calibrated = static_cast<double>(table.calibration.num_entries);
  if (static_cast<double>(table.upkeep.uncalibrated) < kRecalibrationShare * calibrated) {
    return Status::OK();
  }
  table.upkeep.uncalibrated = 0;
  return Calibrate(context, table).Value(&table.calibration);
}

Result<Repaired> Amend(const BuildContext& context, Survey& survey, const Plan& plan,
                       NewFiles& new_files) {
  PartitionTable& table = survey.table;
  for (size_t p = 0; p < table.partitions.size(); ++p) {
    table.partitions[p].changes = survey.partitions[p].changes;
  }
  if (plan.full) ForgetHistory(table);
  ARROW_ASSIGN_OR_RAISE(const int64_t rewritten, WriteSegment(context, survey.live, survey.mapped,
                                                              plan.merges, table, new_files));
  table.covered = RowSet::Range(0, context.snapshot->next_row_id());
  table.skipped = table.skipped.Union(survey.mapped.skipped);
  table.upkeep.uncalibrated += survey.added + survey.deleted;
  table.upkeep.deferred = plan.deferred;
  ARROW_RETURN_NOT_OK(Recalibrate(context, table));
  return Repaired{std::move(table), rewritten};
}

Result<Repaired> CarryOut(const BuildContext& context, Survey& survey, const Plan& plan,
                          NewFiles& new_files) {
  if (plan.action == Action::kRetrain) {
    return Rebuild(context, survey, StartOfRetraining(survey, plan), new_files);
  }
  if (plan.full) {
    if (const std::optional<TrainingStart> start = ModelWithoutDeletedRows(survey)) {
      return Scrub(context, survey, *start, new_files);
    }
  }
  return Amend(context, survey, plan, new_files);
}

}  // namespace

Result<Repaired> Repair(const BuildContext& context, Survey survey, const Plan& plan,
                        NewFiles& new_files) {
  ARROW_ASSIGN_OR_RAISE(Repaired repaired, CarryOut(context, survey, plan, new_files));
  // Without a calibration, searches scan and re-rank everything.
  if (survey.size < kFewEntries) repaired.table.calibration = {};
  return repaired;
}

}  // namespace pilum
