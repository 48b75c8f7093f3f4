// Keeping deleted rows out of a model. A centroid of one row, or of copies of it, is that row, and
// a codebook that was trained on few rows holds their residuals.
#pragma once

#include <optional>

#include "builder/train.h"
#include "repair/survey.h"

namespace pilum {

// What to make the model of a full merge from, or nothing if the index's own gives no row away.
std::optional<TrainingStart> ModelWithoutDeletedRows(const Survey& survey);

}  // namespace pilum
