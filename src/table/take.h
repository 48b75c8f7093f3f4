// Reads rows by id.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <span>

#include "pilum/table_options.h"
#include "table/snapshot.h"

namespace pilum {

// One row for each id, in the order given, as a table of one chunk. An id of -1 gives a row of
// nulls; any other that is not live is InvalidInput. Fixed-width columns take one round trip to the
// store, and variable-width ones two.
Result<std::shared_ptr<arrow::Table>> TakeRows(const Snapshot& snapshot, std::span<const RowId> ids,
                                               const Projection& projection);

}  // namespace pilum
