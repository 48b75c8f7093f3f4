#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <thread>

#include "pilum/resources.h"

namespace pilum {

// Counts the work of one stage from any thread, and reports it from the thread that made it: to
// the callback, and to the log as a stage of that thread's LoggedWork.
class ProgressStage {
 public:
  // `callback` may be empty, and must outlive the stage. A total of 0 means unknown.
  ProgressStage(const ProgressCallback& callback, std::string stage, int64_t total);

  void Advance(int64_t amount);
  void Finish();

 private:
  void Report(int64_t completed);

  const ProgressCallback& callback_;
  Progress progress_;
  std::thread::id owner_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point next_report_;
  std::atomic<int64_t> completed_ = 0;
};

}  // namespace pilum
