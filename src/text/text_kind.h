// The inverted index as an IndexKind.
#pragma once

#include "table/index_kind.h"

namespace pilum {

const IndexKind& KindOfTextIndex();

}  // namespace pilum
