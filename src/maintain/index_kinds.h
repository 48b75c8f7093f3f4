// The list of all kinds of index.
#pragma once

#include <string>

#include "table/index_kind.h"

namespace pilum {

const IndexKind& KindOf(const IndexRecord& record);

// The kind that builds a ScalarIndexOptions::index_type, which this brings to its stored spelling.
// InvalidInput lists the types.
Result<const IndexKind*> KindOfType(std::string& index_type);

}  // namespace pilum
