// Dataset.search and Dataset.explain: searches whose result is a table.
#include <arrow/table.h>

#include <utility>

#include "capsules.h"
#include "module.h"
#include "options.h"
#include "read_options.h"
#include "search_options.h"
#include "table/ordered_rows.h"

namespace pilum::python {
namespace {

// Any string is a query, even one with lone surrogates. Those become question marks.
std::string ReadQueryText(nb::handle value) {
  if (!PyUnicode_Check(value.ptr()))
    RaiseWrongValue("text", "a string, or a list of strings", value);
  const auto bytes =
      nb::steal<nb::bytes>(PyUnicode_AsEncodedString(value.ptr(), "utf-8", "replace"));
  if (!bytes) throw nb::python_error();
  return {bytes.c_str(), bytes.size()};
}

class TableSearch {
 public:
  TableSearch(bool paged, const nb::kwargs& given) {
    Arguments arguments(given);
    const nb::handle query = arguments.Take("q");
    const nb::handle text = arguments.Take("text");
    options_.by_vector = query.is_valid();
    options_.by_text = text.is_valid();
    options_.search = ReadSearchOptions(arguments);
    options_.search.paged = paged;
    arguments.Read("text_column", options_.text_columns);
    arguments.Read("text_weight", options_.text_weight);
    arguments.Read("group_by", options_.group_by);
    arguments.Read("group_size", options_.group_size);
    arguments.Read("diversity", options_.diversity);
    arguments.Read("candidates", options_.candidates);
    filter_ = ReadFilter(arguments);
    projection_ = ReadColumns(arguments);
    order_ = ReadOrder(arguments);
    arguments.Finish();

    if (!query && text && options_.search.column && options_.text_columns.empty()) {
      options_.text_columns = {*std::exchange(options_.search.column, std::nullopt)};
    }
    if (projection_.columns) {  // these are there anyway
      if (query) std::erase(*projection_.columns, "_distance");
      if (text) std::erase(*projection_.columns, "_score");
    }
    if (query && PyUnicode_Check(query.ptr())) {
      Raise(
          InvalidInput("the query q must be a vector; to search for words, give them as text=..."));
    }
    if (query) vectors_ = ToFloats("the query", query);
    if (text) ReadTexts(text);
  }

  // Without the GIL.
  Result<std::shared_ptr<arrow::Table>> Run(const Dataset& dataset) {
    if (!order_.empty()) {
      ARROW_ASSIGN_OR_RAISE(projection_, WithSortColumns(*dataset.schema(), projection_, order_));
    }
    ARROW_ASSIGN_OR_RAISE(auto found, IsPlain() ? Search(dataset) : Retrieve(dataset));
    if (order_.empty()) return found;
    return SortByColumns(std::move(found), order_);
  }

  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void ReadTexts(nb::handle text) {
    has_text_batch_ = !PyUnicode_Check(text.ptr()) && !PyBytes_Check(text.ptr()) &&
                      PySequence_Check(text.ptr()) != 0;
    if (!has_text_batch_) return texts_.push_back(ReadQueryText(text));
    for (const nb::handle item : text) texts_.push_back(ReadQueryText(item));
  }

  bool IsPlain() const {
    return options_.by_vector && !options_.by_text && options_.text_columns.empty() &&
           !options_.group_by && options_.group_size == 1 && options_.diversity == 0 &&
           !options_.candidates;
  }

  Result<std::shared_ptr<arrow::Table>> Search(const Dataset& dataset) {
    ARROW_ASSIGN_OR_RAISE(const Searcher searcher, dataset.MakeSearcher(options_.search, filter_));
    ARROW_ASSIGN_OR_RAISE(const Queries queries, ShapeQueries(*vectors_, ShapeOf(searcher)));
    warnings_ = searcher.warnings();
    return searcher.SearchTable(queries, projection_, IsBatch(*vectors_, ShapeOf(searcher)));
  }

  Result<std::shared_ptr<arrow::Table>> Retrieve(const Dataset& dataset) {
    ARROW_ASSIGN_OR_RAISE(const Retriever retriever, dataset.MakeRetriever(options_, filter_));
    warnings_ = retriever.warnings();
    if (!vectors_) return retriever.SearchTable({}, texts_, projection_, has_text_batch_);
    ARROW_ASSIGN_OR_RAISE(const Queries queries, ShapeQueries(*vectors_, ShapeOf(retriever)));
    return retriever.SearchTable(queries, texts_, projection_,
                                 has_text_batch_ || IsBatch(*vectors_, ShapeOf(retriever)));
  }

  RetrieveOptions options_;
  Filter filter_;
  Projection projection_;
  std::vector<SortKey> order_;
  std::optional<ArrayView<const float>> vectors_;
  std::vector<std::string> texts_;
  bool has_text_batch_ = false;
  std::vector<std::string> warnings_;
};

nb::object SearchTable(const Dataset& dataset, bool paged, const nb::kwargs& given) {
  TableSearch search(paged, given);
  auto table = Run([&] { return search.Run(dataset); });
  IssueWarnings(search.warnings());
  return ToPython(std::move(table));
}

nb::dict ExplainSearch(const Dataset& dataset, const nb::kwargs& given) {
  TableSearch search(false, given);
  Explanation explanation;
  const auto table = Run([&] {
    const Trace trace(explanation);
    return search.Run(dataset);
  });
  nb::list steps;
  for (const ExplainedStep& step : explanation.steps) {
    nb::dict item;
    item["name"] = ToText(step.name);
    item["index"] = step.index ? nb::object(ToText(*step.index)) : nb::none();
    item["detail"] = ToText(step.detail);
    item["rows_in"] = step.rows_in;
    item["rows_out"] = step.rows_out;
    item["bytes"] = step.bytes;
    item["seconds"] = step.seconds;
    steps.append(item);
  }
  nb::list advice;
  for (const std::string& line : explanation.advice) advice.append(ToText(line));
  nb::dict result;
  result["steps"] = steps;
  result["advice"] = advice;
  result["rows"] = table->num_rows();
  result["seconds"] = explanation.seconds;
  return result;
}

}  // namespace

void BindRetrieval(nb::module_& module, DatasetClass& dataset) {
  module.def("set_snowball_library",
             [](nb::handle path) { SetSnowballLibrary(ToPath("path", path)); });
  dataset.def("search", SearchTable).def("explain", ExplainSearch);
}

}  // namespace pilum::python
