// Optimizing indexes, compaction and clean-up, and all three in one.
#include "module.h"
#include "options.h"

namespace pilum::python {
namespace {

Retrain ReadRetrain(Arguments& arguments) {
  const nb::handle value = arguments.Take("retrain");
  if (!value || (PyUnicode_Check(value.ptr()) && value.equal(nb::str("auto")))) {
    return Retrain::kAuto;
  }
  if (!PyBool_Check(value.ptr())) RaiseWrongValue("retrain", "'auto', True or False", value);
  return value.ptr() == Py_True ? Retrain::kAlways : Retrain::kNever;
}

nb::dict DescribeReport(const OptimizeReport& report) {
  nb::dict result;
  result["index_name"] = ToText(report.index_name);
  result["action"] = ToText(report.action);
  result["reason"] = ToText(report.reason);
  result["loss_ratio"] = report.loss_ratio;
  result["rows_rewritten"] = report.rows_rewritten;
  result["bytes_written"] = report.bytes_written;
  result["seconds"] = report.seconds;
  return result;
}

nb::list OptimizeIndices(Dataset& dataset, const nb::kwargs& given) {
  Call call;
  Arguments arguments(given);
  OptimizeOptions options;
  std::optional<std::vector<std::string>> names;
  arguments.Read("index_names", names);
  arguments.Read("num_indices_to_merge", options.num_indices_to_merge);
  options.retrain = ReadRetrain(arguments);
  arguments.Read("drift_threshold", options.drift_threshold);
  arguments.Read("dry_run", options.dry_run);
  const Resources resources = ReadResources(arguments, call);
  arguments.Finish();
  nb::list reports;
  if (names && names->empty()) return reports;  // to the engine, no names mean every index
  if (names) options.index_names = *names;
  for (const auto& report : call.Run([&] { return dataset.OptimizeIndices(options, resources); })) {
    reports.append(DescribeReport(report));
  }
  return reports;
}

nb::dict DescribeCompaction(const CompactReport& report) {
  nb::dict result;
  result["fragments_removed"] = report.fragments_removed;
  result["fragments_added"] = report.fragments_added;
  result["rows_rewritten"] = report.rows_rewritten;
  result["bytes_written"] = report.bytes_written;
  return result;
}

nb::dict CompactFiles(Dataset& dataset, const nb::kwargs& given) {
  Arguments arguments(given);
  CompactOptions options;
  arguments.Read("target_rows_per_fragment", options.target_rows_per_fragment);
  arguments.Read("materialize_deletions_threshold", options.materialize_deletions_threshold);
  arguments.Finish();
  return DescribeCompaction(Run([&] { return dataset.CompactFiles(options); }));
}

nb::dict DescribeCleanup(const CleanupReport& report) {
  nb::dict result;
  result["old_versions"] = report.versions_removed;
  result["files_removed"] = report.files_removed;
  result["bytes_removed"] = report.bytes_removed;
  return result;
}

nb::dict CleanupOldVersions(Dataset& dataset, const nb::kwargs& given) {
  Arguments arguments(given);
  const std::chrono::microseconds older_than(arguments.Require<int64_t>("older_than"));
  const bool delete_unverified = arguments.Require<bool>("delete_unverified");
  return DescribeCleanup(
      Run([&] { return dataset.CleanupOldVersions(older_than, delete_unverified); }));
}

nb::dict EraseDeleted(Dataset& dataset, const nb::kwargs& given) {
  Call call;
  Arguments arguments(given);
  const Resources resources = ReadResources(arguments, call);
  arguments.Finish();
  return DescribeCleanup(call.Run([&] { return dataset.EraseDeleted(resources); }));
}

nb::dict Maintain(Dataset& dataset, const nb::kwargs& given) {
  Call call;
  Arguments arguments(given);
  MaintainOptions options = {std::chrono::microseconds(arguments.Require<int64_t>("older_than"))};
  arguments.Read("dry_run", options.dry_run);
  arguments.Read("recurring", options.recurring);
  const Resources resources = ReadResources(arguments, call);
  arguments.Finish();
  const MaintainReport report = call.Run([&] { return dataset.Maintain(options, resources); });
  nb::list indices;
  for (const OptimizeReport& index : report.indices) indices.append(DescribeReport(index));
  nb::dict result;
  result["compaction"] = DescribeCompaction(report.compaction);
  result["indices"] = indices;
  result["cleanup"] = DescribeCleanup(report.cleanup);
  return result;
}

nb::dict GetStorageStats(const Dataset& dataset) {
  const StorageStats stats = Run([&] { return dataset.GetStorageStats(); });
  nb::dict result;
  result["data_bytes"] = stats.data_bytes;
  result["index_bytes"] = stats.index_bytes;
  result["old_bytes"] = stats.old_bytes;
  result["num_files"] = stats.num_files;
  result["num_versions"] = stats.num_versions;
  return result;
}

}  // namespace

void BindMaintenance(DatasetClass& dataset) {
  dataset.def("maintain", Maintain)
      .def("storage_stats", GetStorageStats)
      .def("optimize_indices", OptimizeIndices)
      .def("compact_files", CompactFiles)
      .def("cleanup_old_versions", CleanupOldVersions)
      .def("erase_deleted", EraseDeleted);
}

}  // namespace pilum::python
