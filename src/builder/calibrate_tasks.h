// The calibration stage on workers: one task runs the pilot, and others share out the queries.
#pragma once

#include "builder/calibrate.h"

namespace pilum {

Result<Traces> TraceOnWorkers(const BuildContext& context, const PartitionTable& table);

}  // namespace pilum
