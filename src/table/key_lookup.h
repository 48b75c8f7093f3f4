// Finds rows by key, for upsert.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/row_set.h"
#include "base/status.h"

namespace pilum {

class Snapshot;

struct KeyMatches {
  RowSet rows;                 // the live rows that hold one of the keys
  std::vector<RowId> newest;   // for each key, the last of those rows that holds it, or -1
  int64_t num_keys_found = 0;  // the keys that at least one live row holds
};

// InvalidInput unless `columns` names one or more distinct columns whose types can be keys.
Status CheckKeyColumns(const arrow::Schema& schema, const std::vector<std::string>& columns);

// Each row of `keys` is one key. It holds `columns`, by name and with the dataset's types; other
// columns are ignored. A null or repeated key is InvalidInput that names the row. With a scalar
// index on one of the columns, only rows appended since it was built are scanned.
Result<KeyMatches> FindKeys(const Snapshot& snapshot, const std::vector<std::string>& columns,
                            const arrow::Table& keys);

// The same rows, for keys among which a null matches nothing and a repeat does no harm.
Result<RowSet> FindRowsWithAnyKey(const Snapshot& snapshot, const std::vector<std::string>& columns,
                                  const arrow::Table& keys);

}  // namespace pilum
