// Finds the rows that match a filter.
#pragma once

#include "base/row_set.h"
#include "pilum/filter.h"
#include "table/snapshot.h"

namespace pilum {

struct Predicate;
class Syntax;

// The columns that SQL can name: the snapshot's, then the row id.
Result<std::shared_ptr<const arrow::Schema>> FilterSchema(const Snapshot& snapshot);

// The live rows that match; all live rows for an empty filter.
Result<RowSet> SelectRows(const Snapshot& snapshot, const Filter& filter);

// The same for a predicate on the snapshot's columns, whose nodes belong to `syntax`.
Result<RowSet> SelectRows(const Snapshot& snapshot, const Predicate& predicate,
                          const Syntax& syntax);

}  // namespace pilum
