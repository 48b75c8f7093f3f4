// The vector index as an IndexKind. To optimize it is to survey, plan and repair.
#pragma once

#include "table/index_kind.h"

namespace pilum {

const IndexKind& KindOfVectorIndex();

}  // namespace pilum
