// Turns the shapes in which JSON holds a table into one object for each row.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "pilum/import.h"

namespace pilum {

// An object stays as it is. An array is a vector, or else the cells of a row.
Result<std::string> AsJsonRecord(std::string_view item, const ImportOptions& options);

// Writes the members that go into a JSON or text column as strings, and those for a map column as
// its entries. Arrow would make structs of them.
Result<std::string> WithObjectsAsStored(std::string record, const ImportOptions& options);

struct JsonTable {
  size_t num_rows = 0;
  std::function<Result<std::string>(size_t row)> record;  // borrows the text
  std::vector<std::string> skipped;                       // members that belong to no row
};

// The rows of a file that is one object: its columns, the records somewhere inside it, any of
// pandas' orients, a map from ids to vectors, or failing those the object itself.
Result<JsonTable> TableInJsonObject(std::string_view object, const ImportOptions& options);

}  // namespace pilum
