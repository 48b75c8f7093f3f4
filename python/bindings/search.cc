// Searching. Searcher.search is the one method that users call with no Python in between.
#include <cmath>
#include <limits>

#include "arrays.h"
#include "capsules.h"
#include "module.h"
#include "options.h"
#include "read_options.h"
#include "table/ordered_rows.h"

namespace pilum::python {
namespace {

// The frame of the user, above a method of pilum.Dataset and its decorator.
constexpr int kCallerStackLevel = 3;

// The smallest float that is not below `bound`: a float distance compares with both alike.
float ReadDistanceBound(nb::handle value, float otherwise) {
  if (value.is_none()) return otherwise;
  double bound = 0;
  Convert("a bound of distance_range", value, bound);
  const auto rounded = static_cast<float>(bound);
  return rounded < bound ? std::nextafter(rounded, std::numeric_limits<float>::infinity())
                         : rounded;
}

std::optional<DistanceRange> ReadDistanceRange(Arguments& arguments) {
  const nb::handle pair = arguments.Take("distance_range");
  if (!pair) return std::nullopt;
  if (!(PyTuple_Check(pair.ptr()) || PyList_Check(pair.ptr())) || nb::len(pair) != 2) {
    RaiseWrongValue("distance_range", "a pair (lower, upper)", pair);
  }
  const DistanceRange all;
  return DistanceRange{ReadDistanceBound(pair[0], all.lower),
                       ReadDistanceBound(pair[1], all.upper)};
}

SearchOptions ReadSearchOptions(Arguments& arguments) {
  SearchOptions options;
  arguments.Read("column", options.column);
  arguments.Read("k", options.k);
  arguments.Read("recall", options.recall);
  arguments.Read("nprobes", options.nprobes);
  arguments.Read("minimum_nprobes", options.minimum_nprobes);
  arguments.Read("maximum_nprobes", options.maximum_nprobes);
  arguments.Read("refine_factor", options.refine_factor);
  arguments.Read("ef", options.ef);
  arguments.Read("metric", options.metric);
  options.distance_range = ReadDistanceRange(arguments);
  arguments.Read("use_index", options.use_index);
  arguments.Read("fast_search", options.fast_search);
  arguments.Read("num_threads", options.num_threads);
  arguments.Read("adapt", options.adapt);
  return options;
}

// Whether an array of this shape holds several queries rather than one.
bool IsBatch(const ArrayView<const float>& array, const Searcher& searcher) {
  return array.shape.size() == (searcher.multi_vector() ? 3 : 2);
}

Result<Queries> ShapeQueries(const ArrayView<const float>& array, const Searcher& searcher) {
  const size_t axes = array.shape.size();
  const bool multi = searcher.multi_vector();
  if (axes == 0 || axes > (multi ? 3 : 2)) {
    return InvalidInput("the query must be ",
                        multi ? "a 2-D array of vectors, or a 3-D batch of those"
                              : "one vector or a 2-D batch of vectors",
                        ", but it has ", axes, " axes");
  }
  if (array.shape.back() != searcher.dimension()) {
    return InvalidInput("the query has dimension ", array.shape.back(),
                        ", but the column has dimension ", searcher.dimension());
  }
  return Queries{array.values, IsBatch(array, searcher) ? array.shape[0] : 1,
                 multi && axes > 1 ? array.shape[axes - 2] : 1};
}

void IssueWarnings(const Searcher& searcher) {
  for (const std::string& warning : searcher.warnings()) {
    if (PyErr_WarnEx(PyExc_UserWarning, ToText(warning).c_str(), kCallerStackLevel) != 0) {
      throw nb::python_error();
    }
  }
}

Searcher MakeSearcher(const Dataset& dataset, const nb::kwargs& given) {
  Arguments arguments(given);
  const SearchOptions options = ReadSearchOptions(arguments);
  const Filter filter = ReadFilter(arguments);
  arguments.Finish();
  Searcher searcher = Run([&] { return dataset.MakeSearcher(options, filter); });
  IssueWarnings(searcher);
  return searcher;
}

nb::object SearchTable(const Dataset& dataset, bool paged, const nb::kwargs& given) {
  Arguments arguments(given);
  const nb::handle query = arguments.Require("q");
  SearchOptions options = ReadSearchOptions(arguments);
  options.paged = paged;
  const Filter filter = ReadFilter(arguments);
  Projection projection = ReadColumns(arguments);
  if (projection.columns) std::erase(*projection.columns, "_distance");  // it is always there
  const std::vector<SortKey> order = ReadOrder(arguments);
  arguments.Finish();
  const ArrayView<const float> array = ToFloats("the query", query);
  std::optional<Searcher> searcher;
  auto table = Run([&]() -> Result<std::shared_ptr<arrow::Table>> {
    ARROW_ASSIGN_OR_RAISE(searcher, dataset.MakeSearcher(options, filter));
    ARROW_ASSIGN_OR_RAISE(const Queries queries, ShapeQueries(array, *searcher));
    if (!order.empty()) {
      ARROW_ASSIGN_OR_RAISE(projection, WithSortColumns(*dataset.schema(), projection, order));
    }
    ARROW_ASSIGN_OR_RAISE(auto found,
                          searcher->SearchTable(queries, projection, IsBatch(array, *searcher)));
    if (order.empty()) return found;
    return SortByColumns(std::move(found), order);
  });
  IssueWarnings(*searcher);
  return ToPython(std::move(table));
}

nb::tuple SearchArrays(const Searcher& searcher, nb::handle query, bool stats) {
  const ArrayView<const float> array = ToFloats("the query", query);
  const Queries queries = Unwrap(ShapeQueries(array, searcher));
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
    return ShapeQueries(array, searcher);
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
      .def("search", SearchTable)
      .def("estimate_recall", EstimateRecall)
      .def("calibrate_index", CalibrateIndex)
      .def("search_stats", GetSearchStats);
}

}  // namespace pilum::python
