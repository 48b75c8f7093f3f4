#include "read_options.h"

#include <string>

namespace pilum::python {

Projection ReadColumns(Arguments& arguments) {
  Projection projection;
  arguments.Read("with_row_id", projection.with_row_id);
  nb::object names = nb::borrow(arguments.Take("columns"));
  if (!names) return projection;
  if (!PyList_Check(names.ptr()) && nb::isinstance(names, Import("collections.abc", "Mapping"))) {
    Convert("columns", names, projection.computed);
    names = names.attr("keys")();
  }
  Convert("columns", names, projection.columns.emplace());
  if (std::erase(*projection.columns, "_rowid") > 0) projection.with_row_id = true;
  return projection;
}

std::vector<SortKey> ReadOrder(Arguments& arguments) {
  std::vector<SortKey> keys;
  if (const nb::handle orderings = arguments.Take("order_by")) {
    for (const nb::handle ordering : orderings) {
      SortKey& key = keys.emplace_back();
      Convert("a column of order_by", ordering.attr("column_name"), key.column);
      Convert("ascending", ordering.attr("ascending"), key.ascending);
      Convert("nulls_first", ordering.attr("nulls_first"), key.nulls_first);
    }
  }
  return keys;
}

}  // namespace pilum::python
