// What fork waits for: work in progress (fork_gate.h), and then locks (fork_safe_lock.h).
#include "base/fork_gate.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>
#include <utility>

#include "base/fork_safe_lock.h"

namespace pilum {
namespace {

struct alignas(64) Stripe {
  std::mutex mutex;
};

// Few enough for ThreadSanitizer, which follows at most 64 locks held at once.
constexpr int kStripeBits = 4;
std::array<Stripe, 1 << kStripeBits> stripes;

constexpr std::chrono::seconds kLongestForkDelay{2};
constexpr std::chrono::microseconds kForkPoll{100};

std::atomic<int> working_threads = 0;
std::atomic<int> waiting_forks = 0;
thread_local int delay_depth = 0;

void BeginWork() {
  for (++working_threads; waiting_forks > 0; ++working_threads) {
    --working_threads;
    while (waiting_forks > 0) std::this_thread::sleep_for(kForkPoll);
  }
}

int OwnWork() { return delay_depth > 0 ? 1 : 0; }

void WaitForWork() {
  ++waiting_forks;
  const auto deadline = std::chrono::steady_clock::now() + kLongestForkDelay;
  while (working_threads > OwnWork() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(kForkPoll);
  }
}

void LockStripes() {
  for (Stripe& stripe : stripes) stripe.mutex.lock();
}

void UnlockStripes() {
  for (Stripe& stripe : stripes) stripe.mutex.unlock();
}

// Work may need a stripe to finish, so it is waited for first.
[[maybe_unused]] const int kForkHandlers = pthread_atfork(
    [] {
      WaitForWork();
      LockStripes();
    },
    [] {
      UnlockStripes();
      --waiting_forks;
    },
    [] {
      UnlockStripes();
      waiting_forks = 0;
      working_threads = OwnWork();
    });

}  // namespace

std::unique_lock<std::mutex> ForkSafeLock(const void* object) {
  const uint64_t hash = reinterpret_cast<uintptr_t>(object) * 0x9e3779b97f4a7c15;
  return std::unique_lock(stripes[hash >> (64 - kStripeBits)].mutex);
}

DelayFork::DelayFork() {
  if (delay_depth++ == 0) BeginWork();
}

DelayFork::~DelayFork() {
  if (--delay_depth == 0) --working_threads;
}

AllowFork::AllowFork() : depth_(std::exchange(delay_depth, 0)) {
  if (depth_ > 0) --working_threads;
}

AllowFork::~AllowFork() {
  if (depth_ > 0) BeginWork();
  delay_depth = depth_;
}

}  // namespace pilum
