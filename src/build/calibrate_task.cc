#include "build/calibrate_task.h"

#include "build/task.h"
#include "build/workers.h"
#include "index/table_file.h"

namespace pilum {
namespace {

Status RunCalibrateTask(Task& task) {
  ARROW_ASSIGN_OR_RAISE(ModelPtr model, task.SharedModel());
  ARROW_ASSIGN_OR_RAISE(const PartitionTable table, GetTable(std::move(model), task.input()));
  ARROW_ASSIGN_OR_RAISE(const Calibration calibration, Calibrate(task.context(), table));
  calibration.PutInto(task.result());
  return Status::OK();
}

}  // namespace

const TaskKind kCalibrateTask = {"calibrate", RunCalibrateTask};

Result<Calibration> CalibrateOnWorker(const BuildContext& context, const PartitionTable& table) {
  ProgressStage progress(context.progress(), "calibrate", 1);
  ARROW_ASSIGN_OR_RAISE(const std::string model, context.workers->ShareModel(table.model));
  Calibration calibration;
  const auto describe = [&](size_t, RecordWriter& input) {
    input.PutString("model", model);
    input.PutInt("version", context.snapshot->version());  // it decides which rows are live
    PutTable(table, input);
    return Status::OK();
  };
  const auto collect = [&](size_t, const Record& result) {
    return Calibration::FromRecord(result).Value(&calibration);
  };
  ARROW_RETURN_NOT_OK(context.workers->Run({kCalibrateTask.name, 1, describe, collect}));
  progress.Finish();
  return calibration;
}

}  // namespace pilum
