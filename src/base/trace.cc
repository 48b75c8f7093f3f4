#include "base/trace.h"

#include <algorithm>
#include <utility>

namespace pilum {
namespace {

thread_local Explanation* open_trace = nullptr;

double SecondsSince(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

Trace::Trace(Explanation& explanation) : outer_(std::exchange(open_trace, &explanation)) {}

Trace::~Trace() { std::exchange(open_trace, outer_)->seconds += SecondsSince(start_); }

bool IsTraced() { return open_trace != nullptr; }

TracedStep::TracedStep(const char* name) : explanation_(open_trace) {
  if (explanation_ == nullptr) return;
  step_.name = name;
  first_inner_ = explanation_->steps.size();
  start_ = std::chrono::steady_clock::now();
}

TracedStep::~TracedStep() {
  if (explanation_ == nullptr) return;
  std::vector<ExplainedStep>& steps = explanation_->steps;
  step_.seconds = SecondsSince(start_);
  for (size_t i = first_inner_; i < steps.size(); ++i) step_.seconds -= steps[i].seconds;
  steps.push_back(std::move(step_));
}

void TracedStep::Advise(std::string advice) {
  std::vector<std::string>& all = explanation_->advice;
  if (std::ranges::find(all, advice) == all.end()) all.push_back(std::move(advice));
}

}  // namespace pilum
