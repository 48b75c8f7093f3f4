// The second step of maintenance: deciding on the cheapest repair that will do. It reads only the
// survey.
#pragma once

#include <cstdint>
#include <string>

#include "pilum/index_options.h"
#include "repair/balance_policy.h"
#include "repair/merge_policy.h"
#include "repair/survey.h"

namespace pilum {

enum class Action : uint8_t { kNone, kAppend, kMerge, kRebalance, kRetrain };

std::string ActionName(Action action);

struct Plan {
  Action action = Action::kNone;
  std::string reason;
  Merges merges;  // after a rebalance they are chosen again
  std::optional<int64_t> segments_to_merge;
  Rebalancing rebalancing;
  bool full = false;      // rewrite every file, and leave no trace of deleted rows
  bool maps_all = false;  // the rebalancing then places every row anew, for the sake of its guests
  bool deferred = false;  // the options rule out a repair that is, or may be, due
  int64_t rewritten = 0;  // entries to write; a rebalance may find more
};

Plan MakePlan(const Survey& survey, const OptimizeOptions& options);

}  // namespace pilum
