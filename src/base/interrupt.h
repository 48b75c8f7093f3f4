// The inside of InterruptScope: how long loops learn that they should stop.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>
#include <utility>

#include "base/status.h"
#include "pilum/resources.h"

namespace pilum {

struct InterruptScope::State {
  std::function<bool()> interrupted;
  State* outer = nullptr;
  std::thread::id owner;
  std::chrono::steady_clock::time_point next_poll;
  std::atomic<bool> stopped = false;
};

// Fails with ErrorKind::kInterrupted once the operation should stop. Costs about a clock read.
// ParallelFor calls it between items; other long loops call it themselves.
Status CheckInterrupt();

// The same without waiting for the next poll: the last look before a commit.
Status CheckInterruptNow();

// The scope that this thread answers to, or null. Pool threads borrow that of their caller.
InterruptScope::State*& CurrentInterruptState();

// While one lives, this thread answers to no scope. The exit of the process still stops it.
class IgnoreInterrupts {
 public:
  IgnoreInterrupts() : outer_(std::exchange(CurrentInterruptState(), nullptr)) {}
  ~IgnoreInterrupts() { CurrentInterruptState() = outer_; }
  IgnoreInterrupts(const IgnoreInterrupts&) = delete;
  IgnoreInterrupts& operator=(const IgnoreInterrupts&) = delete;

 private:
  InterruptScope::State* outer_;
};

}  // namespace pilum
