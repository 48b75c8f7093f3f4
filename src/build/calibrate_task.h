#pragma once

#include "build/calibrate.h"

namespace pilum {

// Calibrate, as one task: it reads codes and vectors, which the driver must not.
Result<Calibration> CalibrateOnWorker(const BuildContext& context, const PartitionTable& table);

}  // namespace pilum
