#include "repair/plan.h"

#include <array>
#include <iomanip>
#include <optional>

#include "builder/train.h"

namespace pilum {
namespace {

std::string Counted(int64_t count, std::string_view noun) {
  return Concat(count, ' ', noun, count == 1 ? "" : "s");
}

std::string DescribeChanges(const Survey& survey) {
  const char* noun = survey.table.model->space().type().multi ? "deleted vector" : "deleted row";
  if (survey.deleted == 0) {
    return survey.new_rows.empty() ? "no new rows" : Counted(survey.new_rows.count(), "new row");
  }
  if (survey.new_rows.empty()) return Counted(survey.deleted, noun);
  return Concat(Counted(survey.new_rows.count(), "new row"), " and ",
                Counted(survey.deleted, noun));
}

// The later rows must be coded clearly worse, and be enough to show in the index as a whole. The
// absolute terms keep a nearly exact quantizer from being retrained over a harmless error.
bool IsQuantizerStale(const Survey& survey) {
  constexpr int64_t kLeastRows = 32;
  const QuantizerHealth& later = survey.quantizer;
  if (later.num_rows < kLeastRows) return false;
  const double trained = survey.table.model->parts().code_error;
  const double share = static_cast<double>(later.num_rows) /
                       static_cast<double>(survey.live.Subtract(survey.table.skipped).count());
  return later.error > 1.5 * trained + 0.01 &&
         share * (later.error - trained) > 0.1 * trained + 0.001;
}

std::optional<std::string> WhyRetrain(const Survey& survey, double drift_threshold) {
  constexpr int64_t kGrowthToChooseAgain = 16;
  const Model& model = *survey.table.model;
  const bool enough = survey.size >= MinTrainingEntries(model.spec());
  const bool outgrown =
      model.parts().trained_entries < kFewEntries && survey.size >= 2 * kFewEntries;
  if (enough && (model.parts().provisional || outgrown)) {
    return "there are now enough rows to train on";
  }
  if (model.parts().provisional) return std::nullopt;
  if (!enough && survey.size < model.parts().trained_entries) {
    return "too few rows are left for the trained model";
  }
  if (survey.size >= kGrowthToChooseAgain * model.parts().trained_entries &&
      model.spec().Choices(survey.size).size() > 1) {
    return Concat("AUTO chose the index for ", model.parts().trained_entries,
                  " vectors, and there are now ", survey.size);
  }
  if (survey.loss_ratio() > drift_threshold) {
    return Concat("the loss is ", std::setprecision(4), survey.loss_ratio(),
                  " times its baseline, above the drift threshold of ", drift_threshold);
  }
  if (!IsQuantizerStale(survey)) return std::nullopt;
  return Concat("the quantizer is stale: its error is ", std::fixed, std::setprecision(1),
                100 * survey.quantizer.error, "% on later rows, and was ",
                100 * model.parts().code_error, "% at training");
}

Merges MergesFor(const Survey& survey, const Plan& plan, double spare) {
  std::vector<int64_t> added;
  added.reserve(survey.partitions.size());
  for (const PartitionHealth& health : survey.partitions) added.push_back(health.added);
  Merges merges = ChooseMerges(survey.table, added, plan.segments_to_merge, spare);
  // One segment that is merged with nothing, and loses nothing, would come out as it is.
  if (plan.segments_to_merge == 1 && !plan.full && survey.added + merges.purged == 0) {
    return ChooseMerges(survey.table, added, 0);
  }
  return merges;
}

void PlanMerges(const Survey& survey, Plan& plan) {
  constexpr double kMergeBudgetShare = 0.5;
  const bool crowded = SegmentsOf(survey.table).size() > kMaxSegments;
  if (!plan.segments_to_merge && !survey.has_news() && !crowded) return;
  plan.merges = MergesFor(survey, plan, kMergeBudgetShare * survey.budget());
  plan.rewritten = survey.added + plan.merges.kept;
  if (plan.full || plan.merges.num_runs > 0) {
    plan.action = Action::kMerge;
    plan.reason +=
        plan.full ? "; merging every segment" : "; merging " + Counted(plan.merges.num_runs, "run");
    if (plan.merges.purged > 0) plan.reason += Concat(", purging ", plan.merges.purged);
  } else if (!survey.new_rows.empty()) {
    plan.action = Action::kAppend;
  } else if (survey.deleted > 0 && plan.segments_to_merge != 0) {
    plan.action = Action::kMerge;
    plan.reason += "; too few to purge, so only the statistics change";
  }
}

void PlanRebalancing(const Survey& survey, Plan& plan) {
  plan.merges = MergesFor(survey, plan, 0);
  plan.rebalancing = ChooseRebalancing(survey, plan.merges);
  const Rebalancing& chosen = plan.rebalancing;
  if (chosen.empty()) return;
  plan.action = Action::kRebalance;
  plan.rewritten = survey.added + plan.merges.kept;
  plan.reason =
      Concat(DescribeChanges(survey), "; of ", Counted(std::ssize(chosen.pieces), "partition"),
             ", splitting ", chosen.splits, ", joining ", chosen.joins, " and recentring ",
             chosen.recentres);
  // The guests around a replaced partition were placed for centroids that are gone.
  constexpr double kRehomedShare = 0.5;
  plan.maps_all = static_cast<double>(survey.table.upkeep.rehomed) >
                  kRehomedShare * static_cast<double>(survey.size);
  if (plan.maps_all) {
    plan.reason += "; placing all guests anew";
    plan.rewritten = survey.size;
    return;
  }
  for (size_t p = 0; p < chosen.pieces.size(); ++p) {
    if (chosen.pieces[p] == Rebalancing::kUntouched) continue;
    for (const Run& run : survey.table.partitions[p].runs) {
      if (!plan.merges.Includes(p, run)) plan.rewritten += run.moments.count;
    }
  }
}

}  // namespace

std::string ActionName(Action action) {
  constexpr std::array kNames = {"none", "append", "merge", "rebalance", "retrain"};
  return kNames[static_cast<size_t>(action)];
}

Plan MakePlan(const Survey& survey, const OptimizeOptions& options) {
  const bool append_only = options.num_indices_to_merge == 0;
  Plan plan = {.reason = DescribeChanges(survey),
               .segments_to_merge = options.num_indices_to_merge,
               .full = options.num_indices_to_merge.value_or(0) >=
                       std::max<int64_t>(std::ssize(SegmentsOf(survey.table)), 1)};
  const std::optional<std::string> due = WhyRetrain(survey, options.drift_threshold);
  if (options.retrain == Retrain::kAlways ||
      (due && options.retrain == Retrain::kAuto && !append_only)) {
    plan.action = Action::kRetrain;
    plan.reason += "; " + due.value_or("a retrain was asked for");
    plan.rewritten = survey.size;
    return plan;
  }
  const bool keep_partitions = append_only || plan.full;
  plan.deferred = due || (options.num_indices_to_merge && survey.has_news());
  if (survey.has_news() && !keep_partitions && survey.size > 0 &&
      !survey.table.model->parts().provisional) {
    PlanRebalancing(survey, plan);
  }
  if (plan.action != Action::kRebalance) PlanMerges(survey, plan);
  if (due) plan.reason += "; a retrain is due: " + *due;
  return plan;
}

}  // namespace pilum
