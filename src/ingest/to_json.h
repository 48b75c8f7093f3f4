// Turns a column of typed values into one of JSON.
#pragma once

#include "ingest/convert_scalars.h"

namespace pilum {

// As a strict JsonWriter does: bytes, durations, NaN and infinities are refused.
Result<ArrayPtr> ToJson(const ArrayPtr& values, const RefuseValueAt& refuse);

}  // namespace pilum
