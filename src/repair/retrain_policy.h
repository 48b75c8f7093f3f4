// Deciding whether an index needs a new model, from its statistics alone.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace pilum {

struct TrainingFacts {
  int64_t size = 0;  // entries, as are the next two
  int64_t trained_size = 0;
  int64_t least_to_train = 0;
  bool provisional = false;  // the model was made with too few entries to train on
  bool has_choices = false;  // AUTO has several kinds of index to choose from
  double loss_ratio = 1;
  // The quantizer's CodeError at training and on the rows that came later, and their share of all.
  double trained_error = 0;
  double later_error = 0;
  double later_share = 0;
};

// The reason, for a report, if a retrain is due.
std::optional<std::string> WhyRetrain(const TrainingFacts& facts, double drift_threshold);

}  // namespace pilum
