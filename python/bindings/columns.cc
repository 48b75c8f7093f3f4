// The calls that change columns.
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <utility>

#include "capsules.h"
#include "module.h"
#include "options.h"

namespace pilum::python {
namespace {

// Around an object of pilum._fill, which keeps each result alive until the next is asked for.
class PythonColumnWorkers final : public ColumnWorkers {
 public:
  PythonColumnWorkers(nb::handle workers, Call& call)
      : workers_(workers), call_(call), count_(nb::cast<int>(workers.attr("num_workers"))) {}

  int num_workers() const override { return count_; }

  Status Start(int64_t number, std::shared_ptr<arrow::RecordBatch> rows) override {
    ARROW_ASSIGN_OR_RAISE(auto reader, arrow::RecordBatchReader::Make({std::move(rows)}));
    return call_.RunPython([&] { workers_.attr("start")(number, Stream{std::move(reader)}); });
  }

  Result<Finished> Wait() override {
    Finished finished;
    ARROW_RETURN_NOT_OK(call_.RunPython([&] {
      const nb::object result = workers_.attr("wait")();
      finished = {nb::cast<int64_t>(result[0]), ToReader(result[1], call_)};
    }));
    return finished;
  }

 private:
  nb::handle workers_;
  Call& call_;
  int count_;
};

void AddNullColumns(Dataset& dataset, const nb::kwargs& given) {
  const auto schema = ToSchema(Arguments(given).Require("schema"));
  Run([&] { return dataset.AddNullColumns(schema); });
}

void AddSqlColumns(Dataset& dataset, const nb::kwargs& given) {
  Call call;
  Arguments arguments(given);
  const Assignments columns = ReadAssignments(arguments);
  const Filter parameters = ReadFilterAndParameters(arguments, "filter");
  const ProgressCallback progress = ReadProgressCallback(arguments, call);
  arguments.Finish();
  call.Run([&] { return dataset.AddSqlColumns(columns, parameters, progress); });
}

void FillColumns(Dataset& dataset, const nb::kwargs& given) {
  Call call;
  Arguments arguments(given);
  PythonColumnWorkers workers(arguments.Require("workers"), call);
  FillOptions options;
  arguments.Read("read_columns", options.read_columns);
  arguments.Read("batch_size", options.batch_size);
  options.schema = ToSchema(arguments.Take("schema"));
  options.progress_callback = ReadProgressCallback(arguments, call);
  arguments.Finish();
  call.Run([&] { return dataset.FillColumns(workers, options); });
}

void AddColumns(Dataset& dataset, const nb::kwargs& given) {
  Call call;
  Arguments arguments(given);
  const auto data = ToReader(arguments.Require("data"), call);
  const auto schema = ToSchema(arguments.Take("schema"));
  const ProgressCallback progress = ReadProgressCallback(arguments, call);
  arguments.Finish();
  call.Run([&] { return dataset.AddColumns(data, schema, progress); });
}

void Merge(Dataset& dataset, const nb::kwargs& given) {
  Call call;
  Arguments arguments(given);
  const auto data = ToReader(arguments.Require("data"), call);
  const auto left_on = arguments.Require<std::string>("left_on");
  const auto right_on = arguments.Require<std::string>("right_on");
  const auto schema = ToSchema(arguments.Take("schema"));
  const ProgressCallback progress = ReadProgressCallback(arguments, call);
  arguments.Finish();
  call.Run([&] { return dataset.Merge(data, left_on, right_on, schema, progress); });
}

void DropColumns(Dataset& dataset, const nb::kwargs& given) {
  const auto paths = Arguments(given).Require<std::vector<std::string>>("columns");
  Run([&] { return dataset.DropColumns(paths); });
}

// Its `data_type` comes as a schema of one field.
ColumnAlteration ReadAlteration(nb::handle given) {
  Arguments arguments(nb::borrow<nb::kwargs>(given));
  ColumnAlteration alteration = {arguments.Require<std::string>("path")};
  arguments.Read("name", alteration.name);
  arguments.Read("nullable", alteration.nullable);
  if (const auto schema = ToSchema(arguments.Take("data_type"))) {
    alteration.type = schema->field(0)->type();
  }
  arguments.Finish();
  return alteration;
}

void AlterColumns(Dataset& dataset, const nb::kwargs& given) {
  Call call;
  Arguments arguments(given);
  std::vector<ColumnAlteration> alterations;
  for (const nb::handle one : arguments.Require("alterations")) {
    alterations.push_back(ReadAlteration(one));
  }
  const ProgressCallback progress = ReadProgressCallback(arguments, call);
  arguments.Finish();
  call.Run([&] { return dataset.AlterColumns(alterations, progress); });
}

}  // namespace

void BindColumns(DatasetClass& dataset) {
  dataset.def("add_null_columns", AddNullColumns)
      .def("add_sql_columns", AddSqlColumns)
      .def("fill_columns", FillColumns)
      .def("add_columns", AddColumns)
      .def("merge", Merge)
      .def("drop_columns", DropColumns)
      .def("alter_columns", AlterColumns);
}

}  // namespace pilum::python
