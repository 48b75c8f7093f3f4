#include "repair/retrain_policy.h"

#include <iomanip>

#include "base/status.h"
#include "repair/repair_policy.h"

namespace pilum {
namespace {

bool IsQuantizerStale(const TrainingFacts& facts) {
  const double harmless = facts.trained_error + kRepairPolicy.harmless_code_error;
  return facts.later_share * (facts.later_error - harmless) >
         kRepairPolicy.stale_error_growth * harmless;
}

}  // namespace

std::optional<std::string> WhyRetrain(const TrainingFacts& facts, double drift_threshold) {
  const bool enough = facts.size >= facts.least_to_train;
  const bool outgrown = facts.trained_size < kRepairPolicy.few_entries &&
                        facts.size >= facts.trained_size + kRepairPolicy.few_entries;
  if (enough && (facts.provisional || outgrown)) return "there are now enough rows to train on";
  if (facts.provisional) return std::nullopt;
  if (!enough && facts.size < facts.trained_size) {
    return "too few rows are left for the trained model";
  }
  if (facts.has_choices &&
      facts.size >= kRepairPolicy.growth_to_choose_again * facts.trained_size) {
    return Concat("AUTO chose the index for ", facts.trained_size, " vectors, and there are now ",
                  facts.size);
  }
  if (facts.loss_ratio > drift_threshold) {
    return Concat("the loss is ", std::setprecision(4), facts.loss_ratio,
                  " times its baseline, above the drift threshold of ", drift_threshold);
  }
  if (!IsQuantizerStale(facts)) return std::nullopt;
  return Concat("the quantizer is stale: its error is ", std::fixed, std::setprecision(1),
                100 * facts.later_error, "% on later rows, and was ", 100 * facts.trained_error,
                "% at training");
}

}  // namespace pilum
