// The calibration stage: measuring what effort the index needs for a recall.
#pragma once

#include "build/context.h"
#include "index/partition_table.h"

namespace pilum {

// Searches for the neighbours of sampled rows so widely that the result can stand in for the truth,
// and notes how much effort each would have needed. The table's runs must be written.
Result<Calibration> Calibrate(const BuildContext& context, const PartitionTable& table);

}  // namespace pilum
