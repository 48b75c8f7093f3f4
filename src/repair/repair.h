// The third step of maintenance: carrying out a plan.
#pragma once

#include "repair/plan.h"
#include "repair/survey.h"
#include "store/new_files.h"

namespace pilum {

struct Repaired {
  PartitionTable table;   // its runs are written, but it is not saved
  int64_t rewritten = 0;  // entries
};

Result<Repaired> Repair(const BuildContext& context, Survey survey, const Plan& plan,
                        NewFiles& new_files);

}  // namespace pilum
