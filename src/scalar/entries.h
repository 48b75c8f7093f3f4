// What a scalar index holds, and the entries that rows give it.
#pragma once

#include <arrow/type_fwd.h>

#include <cstddef>
#include <functional>
#include <string_view>

#include "base/row_set.h"
#include "filter/column_path.h"
#include "table/snapshot.h"

namespace pilum {

inline constexpr char kLabelListType[] = "LABEL_LIST";

struct IndexedValues {
  ColumnPath path;
  bool labels = false;  // an entry for each item of a list, and not for the value as a whole

  // Whether the values are JSON, and keyed by what they stand for. A whole column is by its text.
  bool is_json() const;
  size_t key_width() const;  // 0 if it varies

  // InvalidInput, which calls them by `name`, if no index can hold them.
  Status Check(std::string_view name) const;
};

// Corrupt if the record does not fit the schema.
Result<IndexedValues> ValuesOfIndex(const Snapshot& snapshot, const IndexRecord& record);

// Gets the entries in order of row id. A row may repeat a key.
using EntrySink = std::function<Status(std::string_view key, RowId id)>;

Status ReadEntries(const Snapshot& snapshot, const IndexedValues& values, const RowSet& rows,
                   const EntrySink& sink);

}  // namespace pilum
