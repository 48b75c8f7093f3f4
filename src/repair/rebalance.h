// Replacing some of a table's partitions with ones that fit their rows.
#pragma once

#include "repair/balance_policy.h"
#include "repair/survey.h"

namespace pilum {

struct Replacement {
  Remapping again;       // the live rows that had entries in the removed runs
  int64_t num_kept = 0;  // partitions; the new ones follow them
};

// Removes the partitions that the plan names from the survey's table, and those of their neighbours
// that are much affected, or just their deltas, and adds new, empty ones.
// The survey's other members no longer match the table's partitions afterwards.
Result<Replacement> ReplacePartitions(const BuildContext& context, const Rebalancing& plan,
                                      Survey& survey);

}  // namespace pilum
