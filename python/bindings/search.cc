// Searchers, and the measurement of recall. Searcher.search is the one method that users call with
// no Python in between.
#include "arrays.h"
#include "module.h"
#include "options.h"
#include "search_options.h"

namespace pilum::python {
namespace {

Searcher MakeSearcher(const Dataset& dataset, const nb::kwargs& given) {
  Arguments arguments(given);
  const SearchOptions options = ReadSearchOptions(arguments);
  const Filter filter = ReadFilter(arguments);
  arguments.Finish();
  Searcher searcher = Run([&] { return dataset.MakeSearcher(options, filter); });
  IssueWarnings(searcher.warnings());
  return searcher;
}

nb::tuple SearchArrays(const Searcher& searcher, nb::handle query, bool stats) {
  const ArrayView<const float> array = ToFloats("the query", query);
  const Queries queries = Unwrap(ShapeQueries(array, ShapeOf(searcher)));
  const ArrayView<float> distances = NewFloats(queries.count, searcher.k());
  const ArrayView<int64_t> row_ids = NewRowIds(queries.count, searcher.k());
  const SearchWork work =
      Run([&] { return searcher.Search(queries, distances.values, row_ids.values); });
  if (!stats) return nb::make_tuple(distances.owner, row_ids.owner);
  nb::dict totals;
  totals["partitions_probed"] = work.partitions_probed;
  totals["rows_scanned"] = work.rows_scanned;
  totals["rows_reranked"] = work.rows_reranked;
  totals["bytes_read"] = work.bytes_read;
  return nb::make_tuple(distances.owner, row_ids.owner, totals);
}

// Takes the calls that do not fit the plain signature, to say what is wrong with them.
nb::tuple SearchArraysChecked(const Searcher& searcher, const nb::args& positional,
                              const nb::kwargs& given) {
  if (positional.size() > 2) Raise(InvalidInput("search takes only q and stats"));
  Arguments arguments(given);
  const nb::handle query = positional.empty() ? arguments.Require("q") : positional[0];
  bool stats = false;
  if (positional.size() > 1) {
    Convert("stats", positional[1], stats);
  } else {
    arguments.Read("stats", stats);
  }
  arguments.Finish();
  return SearchArrays(searcher, query, stats);
}

// Shapes `array` for the column that index `name` covers.
Result<Queries> ShapeQueriesForIndex(const ArrayView<const float>& array, const Dataset& dataset,
                                     const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<IndexInfo> indices, dataset.ListIndices());
  for (const IndexInfo& index : indices) {
    if (index.name != name) continue;
    ARROW_ASSIGN_OR_RAISE(const Searcher searcher, dataset.MakeSearcher({.column = index.column}));
    return ShapeQueries(array, ShapeOf(searcher));
  }
  return NotFound("there is no index named '", name, "'");
}

double EstimateRecall(const Dataset& dataset, const nb::kwargs& given) {
  Arguments arguments(given);
  const auto name = arguments.Require<std::string>("name");
  const SearchOptions options = ReadSearchOptions(arguments);
  std::optional<ArrayView<const float>> array;
  if (const nb::handle value = arguments.Take("queries")) array = ToFloats("queries", value);
  arguments.Finish();
  return Run([&]() -> Result<double> {
    if (!array) return dataset.EstimateRecall(name, options);
    ARROW_ASSIGN_OR_RAISE(const Queries queries, ShapeQueriesForIndex(*array, dataset, name));
    return dataset.EstimateRecall(name, options, queries);
  });
}

void CalibrateIndex(Dataset& dataset, const nb::kwargs& given) {
  Arguments arguments(given);
  const auto name = arguments.Require<std::string>("name");
  const ArrayView<const float> array = ToFloats("queries", arguments.Require("queries"));
  const Filter filter = ReadFilter(arguments);
  arguments.Finish();
  // The engine checks the shape, against the latest version: this handle's may lack the index.
  const size_t axes = array.shape.size();
  if (axes == 0 || axes > 3) Raise(InvalidInput("queries must be a 2-D array of vectors"));
  const Queries queries = {array.values, axes > 1 ? array.shape[0] : 1,
                           axes > 2 ? array.shape[1] : 1};
  Run([&] { return dataset.CalibrateIndex(name, queries, filter); });
}

nb::dict GetSearchStats(const Dataset& dataset, const nb::kwargs& given) {
  Arguments arguments(given);
  const auto name = arguments.Require<std::string>("name");
  arguments.Finish();
  const SearchStats stats = Run([&] { return dataset.GetSearchStats(name); });
  nb::dict result;
  result["queries"] = stats.queries;
  result["audited_queries"] = stats.audited_queries;
  result["measured_recall"] = stats.measured_recall ? nb::cast(*stats.measured_recall) : nb::none();
  return result;
}

}  // namespace

void BindSearch(nb::module_& module, DatasetClass& dataset) {
  nb::class_<Searcher>(module, "Searcher",
                       "A planned search that keeps its version. Many threads may use it at once.")
      .def("search", SearchArrays, nb::arg("q"), nb::arg("stats") = false,
           "Returns distances and row ids, both (queries, k) and padded with inf and -1, and with "
           "stats=True also the work done.")
      .def("search", SearchArraysChecked)
      .def_prop_ro("k", [](const Searcher& self) { return self.k(); })
      .def_prop_ro("dimension", [](const Searcher& self) { return self.dimension(); });
  module.attr("EVERY_ROW") = kEveryRow;
  dataset.def("searcher", MakeSearcher)
      .def("estimate_recall", EstimateRecall)
      .def("calibrate_index", CalibrateIndex)
      .def("search_stats", GetSearchStats);
}

}  // namespace pilum::python
