// Reading input files.
#include "capsules.h"
#include "module.h"
#include "options.h"
#include "pilum/import.h"

namespace pilum::python {
namespace {

Stream ReadInputFiles(const nb::kwargs& given) {
  Arguments arguments(given);
  std::vector<std::string> paths;
  for (const nb::handle path : arguments.Require("paths")) paths.push_back(ToPath("data", path));
  ImportOptions options;
  options.schema = ToSchema(arguments.Take("schema"));
  arguments.Read("format", options.format);
  arguments.Read("vector_column", options.vector_column);
  arguments.Read("delimiter", options.delimiter);
  arguments.Read("decimal", options.decimal);
  arguments.Read("skip_rows", options.skip_rows);
  arguments.Read("header", options.header);
  arguments.Read("text_columns", options.text_columns);
  arguments.Finish();
  return {Run([&] { return ReadFiles(paths, options); })};
}

}  // namespace

void BindImporting(nb::module_& module) { module.def("read_files", ReadInputFiles); }

}  // namespace pilum::python
