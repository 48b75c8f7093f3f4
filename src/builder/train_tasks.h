#pragma once

#include "builder/training_sample.h"

namespace pilum {

// DrawTrainingSample, for a context that has workers.
Result<std::unique_ptr<TrainingSample>> SampleOnWorkers(const BuildContext& context,
                                                        const RowSet& rows, size_t size,
                                                        uint64_t seed, ProgressStage& progress);

}  // namespace pilum
