// Groups of arguments that the calls which return rows share.
#pragma once

#include <vector>

#include "arguments.h"
#include "pilum/dataset.h"

namespace pilum::python {

// `columns`, a list of names or a dict from names to SQL, and `with_row_id`. Naming `_rowid` among
// the columns asks for it too.
Projection ReadColumns(Arguments& arguments);

// `order_by`, as the list of ColumnOrdering that the package makes of it.
std::vector<SortKey> ReadOrder(Arguments& arguments);

}  // namespace pilum::python
