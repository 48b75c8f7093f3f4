// Notes the steps of a query. While no Trace is open, a step costs one load.
#pragma once

#include <chrono>
#include <string>

#include "pilum/explanation.h"

namespace pilum {

// Whether this thread has a Trace.
bool IsTraced();

// Times one step, and adds it to the open trace when it ends. Its time leaves out that of the steps
// within it. Fill it in only if it is true:
//
//   TracedStep step("filter");
//   ...
//   if (step) step->rows_out = rows.count();
class TracedStep {
 public:
  explicit TracedStep(const char* name);
  ~TracedStep();
  TracedStep(const TracedStep&) = delete;
  TracedStep& operator=(const TracedStep&) = delete;

  explicit operator bool() const { return explanation_ != nullptr; }
  ExplainedStep* operator->() { return &step_; }

  // What would make the query faster. The same advice is kept once.
  void Advise(std::string advice);

 private:
  Explanation* explanation_;
  ExplainedStep step_;
  size_t first_inner_ = 0;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace pilum
