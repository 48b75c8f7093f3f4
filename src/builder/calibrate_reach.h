// Calibrates how far to probe by distance; see Effort::stretched.
#pragma once

#include "builder/calibrate.h"

namespace pilum {

// Empty if it would probe more partitions, on average, than the `fixed` number does.
EffortCurve FitReach(const Traces& traces, const EffortCurve& fixed);

}  // namespace pilum
