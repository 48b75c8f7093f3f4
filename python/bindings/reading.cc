// Reading the rows of a version.
#include <arrow/type_fwd.h>

#include "arrays.h"
#include "capsules.h"
#include "module.h"
#include "options.h"
#include "table/noted_reads.h"

namespace pilum::python {
namespace {

int64_t GetVersion(const Dataset& dataset) {
  const WithoutGil released;
  return dataset.version();
}

nb::object GetSchema(const Dataset& dataset) {
  return ToPython(*Run([&] { return Result<std::shared_ptr<arrow::Schema>>(dataset.schema()); }));
}

int64_t CountRows(const Dataset& dataset, const nb::kwargs& given) {
  Arguments arguments(given);
  const Filter filter = ReadFilter(arguments);
  arguments.Finish();
  return Run([&] { return dataset.CountRows(filter); });
}

Stream Scan(const Dataset& dataset, const nb::kwargs& given) {
  Arguments arguments(given);
  ScanOptions options;
  options.projection = ReadProjection(arguments);
  options.filter = ReadFilter(arguments);
  arguments.Read("limit", options.limit);
  arguments.Read("offset", options.offset);
  std::optional<int64_t> chosen_version;
  arguments.Read("chosen_version", chosen_version);
  arguments.Finish();
  const int64_t version = GetVersion(dataset);
  auto scan = Run([&] { return dataset.Scan(options); });
  // To overwrite a dataset with a version that was chosen by number is no accident.
  if (version == chosen_version) return {std::move(scan)};
  return {NoteReads(std::move(scan), dataset.uri(), version)};
}

nb::object TakeRows(const Dataset& dataset, const nb::kwargs& given) {
  Arguments arguments(given);
  const ArrayView<const int64_t> row_ids = ToRowIds(arguments.Require("row_ids"));
  const Projection projection = ReadProjection(arguments);
  arguments.Finish();
  return ToPython(Run([&] { return dataset.TakeRows(row_ids.values, projection); }));
}

nb::list ListFragments(const Dataset& dataset) {
  const nb::object fragment = Import("pilum._types", "Fragment");
  nb::list fragments;
  for (const FragmentInfo& info : Run([&] { return dataset.Fragments(); })) {
    fragments.append(fragment(info.fragment_id, info.num_rows, info.num_deleted_rows));
  }
  return fragments;
}

}  // namespace

void BindReading(DatasetClass& dataset) {
  dataset.def("version", GetVersion)
      .def("schema", GetSchema)
      .def("count_rows", CountRows)
      .def("scan", Scan)
      .def("take_rows", TakeRows)
      .def("fragments", ListFragments)
      .def("validate", [](const Dataset& self) { Run([&] { return self.Validate(); }); });
}

}  // namespace pilum::python
