// What AUTO builds: each kind of index that it may choose is tried on a few thousand sampled rows,
// and the work of a query there is scaled to the whole.
#pragma once

#include <cstdint>
#include <span>

#include "base/matrix.h"
#include "base/status.h"
#include "ivf/spec.h"

namespace pilum {

// How many sampled entries the trial takes, besides the held-out ones; 0 if there are too few.
size_t TrialSize(int64_t entries);

struct TrialRows {
  Rows queries;
  Rows rows;            // in random order
  int64_t entries = 0;  // how many they stand for
};

// The position of the one to build, which depends only on the rows and the choices.
Result<size_t> ChooseByTrial(std::span<const IndexSpec> choices, const TrialRows& trial,
                             int threads);

}  // namespace pilum
