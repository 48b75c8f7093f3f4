// Runs a job on a thread of its own whenever that is asked for, with a rest between two runs.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "base/per_process.h"
#include "base/status.h"

namespace pilum {

// Thread-safe. The thread exists only while there is work. Exit interrupts a run; fork holds it at
// its next check for interrupts, and the child starts its own at its first request.
class BackgroundJob {
 public:
  // After a run it rests as long as that took, but for `least_rest` at least and about a second at
  // most. After a failure the rest doubles, and only an I/O error is tried again unasked. `run`
  // must own what it uses, since it may outlive this object.
  BackgroundJob(std::function<Status()> run, std::chrono::milliseconds least_rest);
  // Interrupts a run, and waits for it briefly.
  ~BackgroundJob();
  BackgroundJob(const BackgroundJob&) = delete;
  BackgroundJob& operator=(const BackgroundJob&) = delete;

  // A run will start after this call. It never fails: without a thread, a later request tries
  // again.
  void Request() noexcept;

  // Interrupts a run, and starts none until the result is released. That run is made up for then.
  Result<std::shared_ptr<void>> Pause();

 private:
  struct State;

  std::function<Status()> run_;
  std::chrono::milliseconds least_rest_;
  PerProcess<State> state_;
};

}  // namespace pilum
