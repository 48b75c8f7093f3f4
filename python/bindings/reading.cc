// Reading the rows of a version.
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/type_fwd.h>

#include "arrays.h"
#include "capsules.h"
#include "module.h"
#include "options.h"
#include "read_options.h"
#include "table/noted_reads.h"
#include "table/sized_batches.h"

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

// How the rows of a read are handed to Python.
class StreamOptions {
 public:
  explicit StreamOptions(Arguments& arguments) {
    arguments.Read("chosen_version", chosen_version_);
    arguments.Read("strict_batch_size", is_strict_);
    arguments.Read("batch_size", batch_size_);
    if (batch_size_.value_or(1) < 1) {
      Raise(InvalidInput("batch_size must be an integer of at least 1, not ", *batch_size_));
    }
    if (is_strict_ && !batch_size_) Raise(InvalidInput("strict_batch_size needs a batch_size"));
  }

  // `rows` are of that version of the dataset.
  Stream Apply(std::shared_ptr<arrow::RecordBatchReader> rows, const Dataset& dataset,
               int64_t version) const {
    if (batch_size_) rows = InBatchesOf(std::move(rows), *batch_size_, is_strict_);
    // To overwrite a dataset with a version that was chosen by number is no accident.
    if (version == chosen_version_) return {std::move(rows)};
    return {NoteReads(std::move(rows), dataset.uri(), version)};
  }

 private:
  std::optional<int64_t> chosen_version_;
  std::optional<int64_t> batch_size_;
  bool is_strict_ = false;
};

Stream Scan(const Dataset& dataset, const nb::kwargs& given) {
  Arguments arguments(given);
  ScanOptions options;
  options.projection = ReadColumns(arguments);
  options.filter = ReadFilter(arguments);
  arguments.Read("limit", options.limit);
  arguments.Read("offset", options.offset);
  options.order_by = ReadOrder(arguments);
  const StreamOptions stream(arguments);
  arguments.Finish();
  const int64_t version = GetVersion(dataset);
  return stream.Apply(Run([&] { return dataset.Scan(options); }), dataset, version);
}

// Streams a table that was read from `version`, as a scan of that version would be.
Stream StreamTable(const Dataset& dataset, const nb::kwargs& given) {
  Arguments arguments(given);
  const auto table = nb::cast<nb::capsule>(arguments.Require("table").attr("__arrow_c_stream__")());
  const auto version = arguments.Require<int64_t>("version");
  const StreamOptions stream(arguments);
  arguments.Finish();
  auto rows = Unwrap(arrow::ImportRecordBatchReader(static_cast<ArrowArrayStream*>(table.data())));
  return stream.Apply(std::move(rows), dataset, version);
}

nb::object TakeRows(const Dataset& dataset, const nb::kwargs& given) {
  Arguments arguments(given);
  const ArrayView<const int64_t> row_ids = ToRowIds(arguments.Require("row_ids"));
  const Projection projection = ReadColumns(arguments);
  arguments.Finish();
  return ToPython(Run([&] { return dataset.TakeRows(row_ids.values, projection); }));
}

nb::object TakePositions(const Dataset& dataset, const nb::kwargs& given) {
  Arguments arguments(given);
  const ArrayView<const int64_t> positions = ToRowIds(arguments.Require("positions"));
  const Projection projection = ReadColumns(arguments);
  arguments.Finish();
  return ToPython(Run([&] { return dataset.Take(positions.values, projection); }));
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
      .def("stream_table", StreamTable)
      .def("take", TakePositions)
      .def("take_rows", TakeRows)
      .def("fragments", ListFragments)
      .def("validate", [](const Dataset& self) { Run([&] { return self.Validate(); }); });
}

}  // namespace pilum::python
