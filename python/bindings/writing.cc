// The calls that change rows.
#include <arrow/record_batch.h>

#include "capsules.h"
#include "ingest/conform.h"
#include "ingest/infer_schema.h"
#include "module.h"
#include "options.h"

namespace pilum::python {
namespace {

WriteOptions ReadWriteOptions(Arguments& arguments, Call& call) {
  WriteOptions options;
  arguments.Read("max_rows_per_file", options.max_rows_per_file);
  arguments.ReadChoice("on_bad_vectors", {"error", "drop", "null"}, options.on_bad_vectors);
  options.progress_callback = ReadProgressCallback(arguments, call);
  return options;
}

nb::dict DescribeCounts(const WriteCounts& counts) {
  nb::dict result;
  result["num_inserted_rows"] = counts.num_inserted_rows;
  result["num_updated_rows"] = counts.num_updated_rows;
  result["num_deleted_rows"] = counts.num_deleted_rows;
  return result;
}

// An empty filter keeps every row, which is not what a caller who deletes by one meant.
void RefuseEmptyFilter(std::string_view name, const Filter& filter) {
  if (filter.expression == nullptr &&
      filter.sql.find_first_not_of(" \t\r\n") == std::string::npos) {
    Raise(InvalidInput(name, " is empty; to match every row, say 'true'"));
  }
}

// Nothing if the argument is None, which is not the same as an empty filter.
std::optional<Filter> ReadOptionalFilter(Arguments& arguments, const nb::kwargs& given,
                                         const char* name) {
  Filter filter = ReadFilter(arguments, name);
  if (given[name].is_none()) return std::nullopt;
  RefuseEmptyFilter(name, filter);
  return filter;
}

// The same for an argument that is a dict of the filter, under its own name, and its `params`.
std::optional<Filter> ReadClause(Arguments& outer, const char* name) {
  const auto given = nb::borrow<nb::kwargs>(outer.Require(name));
  Arguments arguments(given);
  return ReadOptionalFilter(arguments, given, name);
}

Dataset WriteDataset(const nb::kwargs& given) {
  Call call;
  Arguments arguments(given);
  const auto data = ToLateReader(arguments.Require("open_data"), call);
  const std::string uri = arguments.RequirePath("uri");
  const auto schema = ToSchema(arguments.Take("schema"));
  WriteOptions options = ReadWriteOptions(arguments, call);
  arguments.ReadChoice("mode", {"create", "append", "overwrite"}, options.mode);
  arguments.Read("storage_options", options.storage_options);
  arguments.Finish();
  return call.Run([&] { return Dataset::Write(data, uri, options, schema); });
}

nb::dict Insert(Dataset& dataset, const nb::kwargs& given) {
  Call call;
  Arguments arguments(given);
  const auto data = ToReader(arguments.Require("data"), call);
  const WriteOptions options = ReadWriteOptions(arguments, call);
  arguments.Finish();
  return DescribeCounts(call.Run([&] { return dataset.Insert(data, options); }));
}

nb::dict Delete(Dataset& dataset, const nb::kwargs& given) {
  Arguments arguments(given);
  const Filter filter = ReadFilter(arguments);
  arguments.Finish();
  RefuseEmptyFilter("the filter", filter);
  return DescribeCounts(Run([&] { return dataset.Delete(filter); }));
}

nb::dict Upsert(Dataset& dataset, const nb::kwargs& given) {
  Call call;
  Arguments arguments(given);
  const auto data = ToReader(arguments.Require("data"), call);
  const auto on = arguments.Require<std::vector<std::string>>("on");
  const std::optional<Filter> delete_missing =
      ReadOptionalFilter(arguments, given, "delete_missing");
  const WriteOptions options = ReadWriteOptions(arguments, call);
  arguments.Finish();
  return DescribeCounts(
      call.Run([&] { return dataset.Upsert(data, on, delete_missing, options); }));
}

nb::dict MergeInsert(Dataset& dataset, const nb::kwargs& given) {
  Call call;
  Arguments arguments(given);
  const auto data = ToReader(arguments.Require("data"), call);
  MergeInsertOptions merge = {arguments.Require<std::vector<std::string>>("on")};
  arguments.ReadChoice("when_matched", {"keep", "update", "delete", "fail"}, merge.when_matched);
  merge.condition = ReadClause(arguments, "condition").value_or(Filter());
  arguments.Read("insert_new", merge.insert_new);
  merge.delete_missing = ReadClause(arguments, "filter");
  const WriteOptions options = ReadWriteOptions(arguments, call);
  arguments.Finish();
  return DescribeCounts(call.Run([&] { return dataset.MergeInsert(data, merge, options); }));
}

nb::dict Update(Dataset& dataset, const nb::kwargs& given) {
  Arguments arguments(given);
  const Assignments assignments = ReadAssignments(arguments);
  const Filter where = ReadFilterAndParameters(arguments, "where");
  arguments.Finish();
  if (!given["where"].is_none()) RefuseEmptyFilter("where", where);
  return DescribeCounts(Run([&] { return dataset.Update(assignments, where); }));
}

}  // namespace

void BindWriting(nb::module_& module, DatasetClass& dataset) {
  module.def("write_dataset", WriteDataset);
  module.def("is_vector_name", [](nb::handle name) {
    std::string text;
    Convert("a column name", name, text);
    return IsVectorName(text);
  });
  module.attr("ABSENT_PREFIX") = ToText(kAbsentPrefix);
  dataset.def("insert", Insert)
      .def("delete", Delete)
      .def("upsert", Upsert)
      .def("merge_insert", MergeInsert)
      .def("update", Update)
      .def("restore", [](Dataset& self) { Run([&] { return self.Restore(); }); });
}

}  // namespace pilum::python
