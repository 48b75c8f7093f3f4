#include "base/exit_gate.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

namespace pilum {
namespace {

constexpr std::chrono::seconds kLongestExitDelay{5};
constexpr std::chrono::microseconds kExitPoll{200};

alignas(64) std::atomic<int> threads_delaying_exit = 0;
// Every CheckInterrupt reads it, so it shares no cache line with the counter.
alignas(64) std::atomic<bool> exiting = false;
thread_local int exit_delay_depth = 0;
thread_local bool is_exiting_thread = false;

// A forked child has only the thread that forked.
[[maybe_unused]] const int kExitForkHandler =
    pthread_atfork(nullptr, nullptr, [] { threads_delaying_exit = exit_delay_depth > 0 ? 1 : 0; });

}  // namespace

DelayExit::DelayExit() {
  if (exit_delay_depth++ == 0) ++threads_delaying_exit;
}

DelayExit::~DelayExit() {
  if (--exit_delay_depth == 0) --threads_delaying_exit;
}

AllowExit::AllowExit() : depth_(std::exchange(exit_delay_depth, 0)) {
  if (depth_ > 0) --threads_delaying_exit;
}

AllowExit::~AllowExit() {
  if (depth_ > 0) ++threads_delaying_exit;
  exit_delay_depth = depth_;
}

void StopOtherThreadsForExit() {
  const AllowExit own_work;
  is_exiting_thread = true;
  exiting = true;
  const auto deadline = std::chrono::steady_clock::now() + kLongestExitDelay;
  while (threads_delaying_exit > 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(kExitPoll);
  }
}

bool IsStoppedForExit() { return exiting && !is_exiting_thread; }

}  // namespace pilum
