// Where floats are computed or converted on request, a narrower column takes the nearest value.
#pragma once

#include "ingest/stored_types.h"

namespace pilum {

// Rounds floats, also those in lists, to the precision of `target`, and leaves all else as it is.
// A finite value that would become infinite is InvalidInput.
Result<ArrayPtr> RoundedFor(const ArrayPtr& values, const arrow::Field& target);

}  // namespace pilum
