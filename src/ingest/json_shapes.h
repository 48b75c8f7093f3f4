// Turns the shapes in which JSON holds a table into one object for each row.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "pilum/import.h"

namespace pilum {

struct JsonTable {
  size_t num_rows = 0;
  std::function<Result<std::string>(size_t row)> record;  // borrows the text
  std::vector<std::string> skipped;                       // members that belong to no row
};

// The rows of a file that is one object: its columns, the records somewhere inside it, any of
// pandas' orients, a map from ids to vectors, or failing those the object itself.
Result<JsonTable> TableInJsonObject(std::string_view object, const ImportOptions& options);

}  // namespace pilum
