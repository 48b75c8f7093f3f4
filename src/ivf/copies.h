// Using rows as stand-ins for queries, where rows repeat. A new query has no copy among the rows,
// so a row's copies must not pass for its neighbours.
#pragma once

#include <span>

#include "ivf/sample.h"

namespace pilum {

// How many of a row's nearest others are copies or near-copies of it, given their squared
// distances in ascending order: a few that are under half as far away as the next, a few hundred
// that are under a tenth as far, or any number that are equal to it but for rounding.
size_t CountCopies(std::span<const float> distances);

// Like DrawSample, but with each vector once, so that a heap of one value does not take it over.
Result<Sample> DrawDistinctSample(const VectorSource& source, const RowSet& rows,
                                  SampleOptions options);

}  // namespace pilum
