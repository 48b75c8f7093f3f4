// Writes one row of JSON as the object that Arrow's parser is to see.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "base/status.h"
#include "pilum/import.h"

namespace pilum {

// An object stays as it is. An array is a vector, or else the cells of a row.
Result<std::string> AsJsonRecord(std::string_view item, const ImportOptions& options);

// Writes the members that go into a JSON or text column as strings, and those for a map column as
// its entries. Arrow would make structs of them. `json_columns` are JSON whatever the dataset has.
Result<std::string> WithObjectsAsStored(std::string record, const ImportOptions& options,
                                        const std::set<std::string>& json_columns);

}  // namespace pilum
