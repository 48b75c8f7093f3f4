// Writes typed values as JSON.
#pragma once

#include "ingest/convert_scalars.h"

namespace pilum {

// Structs and maps become objects, without a struct's null fields. Dates and times become text in
// ISO 8601, in UTC if they have a zone, and UUIDs their text. Bytes, durations, NaN and infinities
// are refused. The spelling is that of python/pilum/_dicts.py.
Result<ArrayPtr> ToJson(const ArrayPtr& values, const RefuseValueAt& refuse);

}  // namespace pilum
