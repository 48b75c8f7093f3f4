#include "build/calibrate_tasks.h"

#include <utility>

#include "build/task.h"
#include "build/workers.h"
#include "index/table_file.h"

namespace pilum {
namespace {

void PutEffort(const Effort& effort, RecordWriter& record) {
  record.PutDouble("probes", effort.probes);
  record.PutInt("weigh_probes", static_cast<int64_t>(effort.weigh_probes));
  record.PutInt("min_entries", static_cast<int64_t>(effort.min_entries));
  record.PutInt("depth", static_cast<int64_t>(effort.depth));
  record.PutInt("ef", static_cast<int64_t>(effort.ef));
}

Result<Effort> GetEffort(const Record& record) {
  Effort effort;
  ARROW_ASSIGN_OR_RAISE(effort.probes, record.GetDouble("probes"));
  ARROW_ASSIGN_OR_RAISE(effort.weigh_probes, record.GetInt("weigh_probes"));
  ARROW_ASSIGN_OR_RAISE(effort.min_entries, record.GetInt("min_entries"));
  ARROW_ASSIGN_OR_RAISE(effort.depth, record.GetInt("depth"));
  ARROW_ASSIGN_OR_RAISE(effort.ef, record.GetInt("ef"));
  ARROW_RETURN_NOT_OK(CheckRecord(record, effort.depth > 0));
  return effort;
}

void PutNeeds(const std::string& name, const Needs& needs, RecordWriter& record) {
  std::vector<int64_t> sizes;
  std::vector<float> values;
  for (const std::vector<float>& query : needs) {
    sizes.push_back(std::ssize(query));
    values.insert(values.end(), query.begin(), query.end());
  }
  record.Put<int64_t>(name + "_sizes", sizes);
  record.Put<float>(name, values);
}

Status AppendNeeds(const Record& record, const std::string& name, Needs& needs) {
  ARROW_ASSIGN_OR_RAISE(const auto sizes, record.Get<int64_t>(name + "_sizes"));
  ARROW_ASSIGN_OR_RAISE(auto values, record.Get<float>(name));
  for (const size_t size : sizes) {
    ARROW_RETURN_NOT_OK(CheckRecord(record, size <= values.size()));
    needs.emplace_back(values.data(), values.data() + size);
    values = values.subspan(size);
  }
  return Status::OK();
}

Result<std::shared_ptr<const PartitionTable>> SharedTable(const Task& task) {
  const auto make = [&](const Record& record) -> Result<std::shared_ptr<const PartitionTable>> {
    ARROW_ASSIGN_OR_RAISE(ModelPtr model, task.SharedModel());
    ARROW_ASSIGN_OR_RAISE(PartitionTable table, GetTable(std::move(model), record));
    return std::make_shared<const PartitionTable>(std::move(table));
  };
  return task.Shared<PartitionTable>("table", kTableRecordKind, make);
}

Status RunPilotTask(Task& task) {
  ARROW_ASSIGN_OR_RAISE(const auto table, SharedTable(task));
  ARROW_ASSIGN_OR_RAISE(const Pilot pilot, RunPilot(task.context(), *table));
  PutEffort(pilot.wide, task.result());
  task.result().PutInt("entries", pilot.entries);
  task.result().PutInt("num_queries", static_cast<int64_t>(pilot.num_queries));
  return Status::OK();
}

Status GetPilot(const Record& result, Pilot& pilot) {
  ARROW_ASSIGN_OR_RAISE(pilot.wide, GetEffort(result));
  ARROW_ASSIGN_OR_RAISE(pilot.entries, result.GetInt("entries"));
  ARROW_ASSIGN_OR_RAISE(pilot.num_queries, result.GetInt("num_queries"));
  return Status::OK();
}

Status RunTraceTask(Task& task) {
  ARROW_ASSIGN_OR_RAISE(const auto table, SharedTable(task));
  ARROW_ASSIGN_OR_RAISE(const Effort wide, GetEffort(task.input()));
  ARROW_ASSIGN_OR_RAISE(const int64_t begin, task.input().GetInt("begin"));
  ARROW_ASSIGN_OR_RAISE(const int64_t end, task.input().GetInt("end"));
  ARROW_ASSIGN_OR_RAISE(const Traces traces,
                        TraceQueries(task.context(), *table, wide, begin, end));
  PutNeeds("probes", traces.probes, task.result());
  PutNeeds("depths", traces.depths, task.result());
  PutNeeds("beams", traces.beams, task.result());
  return Status::OK();
}

Status AppendTraces(const Record& result, Traces& traces) {
  ARROW_RETURN_NOT_OK(AppendNeeds(result, "probes", traces.probes));
  ARROW_RETURN_NOT_OK(AppendNeeds(result, "depths", traces.depths));
  return AppendNeeds(result, "beams", traces.beams);
}

}  // namespace

const TaskKind kPilotTask = {"pilot", RunPilotTask};
const TaskKind kTraceTask = {"trace", RunTraceTask};

Result<Calibration> CalibrateOnWorkers(const BuildContext& context, const PartitionTable& table) {
  constexpr size_t kQueriesWorthATask = 32;  // each task opens the whole index
  Workers& workers = *context.workers;
  ProgressStage progress(context.progress(), "calibrate", kMaxHeldOut);
  ARROW_ASSIGN_OR_RAISE(const std::string model, workers.ShareModel(table.model));
  ARROW_ASSIGN_OR_RAISE(const std::string shared, workers.ShareTable(table));
  const auto describe_index = [&](size_t, RecordWriter& input) {
    input.PutString("model", model);
    input.PutString("table", shared);
    input.PutInt("version", context.snapshot->version());  // it decides which rows are live
    return Status::OK();
  };
  Pilot pilot;
  ARROW_RETURN_NOT_OK(
      workers.Run({kPilotTask.name, 1, describe_index,
                   [&](size_t, const Record& result) { return GetPilot(result, pilot); }}));

  const size_t tasks = std::min(CeilDiv(pilot.num_queries, kQueriesWorthATask), workers.count());
  const auto describe = [&](size_t i, RecordWriter& input) {
    PutEffort(pilot.wide, input);
    input.PutInt("begin", static_cast<int64_t>(pilot.num_queries * i / tasks));
    input.PutInt("end", static_cast<int64_t>(pilot.num_queries * (i + 1) / tasks));
    return describe_index(i, input);
  };
  Traces traces(0);
  const auto collect = [&](size_t, const Record& result) { return AppendTraces(result, traces); };
  ARROW_RETURN_NOT_OK(
      workers.Run({kTraceTask.name, tasks, describe, collect, &progress, kMaxHeldOut}));
  progress.Finish();
  return traces.Fit(pilot.entries);
}

}  // namespace pilum
