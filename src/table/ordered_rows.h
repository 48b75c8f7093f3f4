// Reads rows in the order of their values.
//
// Text is ordered by its bytes. Floats have IEEE 754's total order, so NaN lies above infinity
// unless its sign is set, and -0 below 0. Nested values and JSON have no order: InvalidInput.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <span>

#include "pilum/dataset.h"
#include "table/snapshot.h"

namespace pilum {

// Streams `rows`, which must be live, by the order, offset, limit and projection of `options`. It
// sorts before it returns, holding the keys of all rows or, with a limit, of few beyond it.
Result<std::shared_ptr<arrow::RecordBatchReader>> ScanOrdered(const SnapshotPtr& snapshot,
                                                              const RowSet& rows,
                                                              const ScanOptions& options);

// The two steps that sort rows from elsewhere, such as a search. The first adds a column for each
// key, which names a stored column, else a computed one, else a path. The second sorts by those
// columns and drops them; ties keep their order.
Result<Projection> WithSortColumns(const arrow::Schema& schema, Projection projection,
                                   std::span<const SortKey> keys);
Result<std::shared_ptr<arrow::Table>> SortByColumns(std::shared_ptr<arrow::Table> table,
                                                    std::span<const SortKey> keys);

}  // namespace pilum
