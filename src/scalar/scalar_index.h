// Scalar indexes as an IndexKind. SelectRows and FindKeys use them.
#pragma once

#include "table/index_kind.h"

namespace pilum {

const IndexKind& KindOfScalarIndex();

}  // namespace pilum
