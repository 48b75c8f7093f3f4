// Building an index step by step.
#include "module.h"
#include "options.h"
#include "saving.h"

namespace pilum::python {
namespace {

std::optional<std::vector<int64_t>> ReadFragmentIds(Arguments& arguments) {
  const nb::handle list = arguments.Take("fragment_ids");
  if (!list) return std::nullopt;
  if (!PyList_Check(list.ptr())) RaiseWrongValue("fragment_ids", "a list of integers", list);
  std::vector<int64_t> ids;
  for (const nb::handle id : list) Convert("each of fragment_ids", id, ids.emplace_back());
  return ids;
}

std::vector<IndexSegment> ReadSegments(Arguments& arguments) {
  std::vector<IndexSegment> segments;
  for (const nb::handle segment : arguments.Require("segments")) {
    segments.push_back(nb::cast<IndexSegment>(segment));
  }
  return segments;
}

IndexSegment CreateIndexUncommitted(const Dataset& dataset, const nb::kwargs& given) {
  Call call;
  Arguments arguments(given);
  const auto column = arguments.Require<std::string>("column");
  const auto model = nb::cast<IndexModel>(arguments.Require("model"));
  const auto fragment_ids = ReadFragmentIds(arguments);
  const Resources resources = ReadResources(arguments, call);
  arguments.Finish();
  return call.Run(
      [&] { return dataset.CreateIndexUncommitted(column, model, fragment_ids, resources); });
}

IndexSegment MergeExistingIndexSegments(const Dataset& dataset, const nb::kwargs& given) {
  Call call;
  Arguments arguments(given);
  const std::vector<IndexSegment> segments = ReadSegments(arguments);
  const Resources resources = ReadResources(arguments, call);
  arguments.Finish();
  return call.Run([&] { return dataset.MergeExistingIndexSegments(segments, resources); });
}

void CommitExistingIndexSegments(Dataset& dataset, const nb::kwargs& given) {
  Call call;
  Arguments arguments(given);
  const auto name = arguments.Require<std::string>("index_name");
  const auto column = arguments.Require<std::string>("column");
  const std::vector<IndexSegment> segments = ReadSegments(arguments);
  bool replace = false;
  arguments.Read("replace", replace);
  const Resources resources = ReadResources(arguments, call);
  arguments.Finish();
  call.Run([&] {
    return dataset.CommitExistingIndexSegments(name, column, segments, replace, resources);
  });
}

nb::list ListFragmentIds(const IndexSegment& segment) {
  nb::list ids;
  for (const int64_t id : segment.fragment_ids()) ids.append(id);
  return ids;
}

}  // namespace

void BindSegments(nb::module_& module, DatasetClass& dataset) {
  nb::class_<IndexSegment>(module, "IndexSegment")
      .def("name", [](const IndexSegment& self) { return ToText(self.name()); })
      .def("column", [](const IndexSegment& self) { return ToText(self.column()); })
      .def("num_rows", [](const IndexSegment& self) { return self.num_rows(); })
      .def("model", [](const IndexSegment& self) { return self.model(); })
      .def("fragment_ids", ListFragmentIds)
      .def("save", Save<IndexSegment>)
      .def("serialize", Serialize<IndexSegment>);
  module.def("load_segment", Load<IndexSegment>)
      .def("deserialize_segment", Deserialize<IndexSegment>);
  dataset.def("create_index_uncommitted", CreateIndexUncommitted)
      .def("merge_existing_index_segments", MergeExistingIndexSegments)
      .def("commit_existing_index_segments", CommitExistingIndexSegments);
}

}  // namespace pilum::python
