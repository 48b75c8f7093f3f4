// Groups of arguments that several calls share.
#pragma once

#include <string_view>

#include "arguments.h"
#include "pilum/filter.h"
#include "pilum/resources.h"
#include "pilum/table_options.h"

namespace pilum::python {

// The predicate called `name`, with the values of `params`.
Filter ReadFilter(Arguments& arguments, std::string_view name = "filter");

// `columns` and `with_row_id`. Naming `_rowid` among the columns asks for it too.
Projection ReadProjection(Arguments& arguments);

ProgressCallback ReadProgressCallback(Arguments& arguments, Call& call);

Resources ReadResources(Arguments& arguments, Call& call);

}  // namespace pilum::python
