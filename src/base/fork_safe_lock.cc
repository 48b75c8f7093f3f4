#include "base/fork_safe_lock.h"

#include <pthread.h>

#include <array>
#include <cstdint>

namespace pilum {
namespace {

struct alignas(64) Stripe {
  std::mutex mutex;
};

// Few enough for ThreadSanitizer, which follows at most 64 locks held at once.
constexpr int kStripeBits = 4;
std::array<Stripe, 1 << kStripeBits> stripes;

void LockStripes() {
  for (Stripe& stripe : stripes) stripe.mutex.lock();
}

void UnlockStripes() {
  for (Stripe& stripe : stripes) stripe.mutex.unlock();
}

}  // namespace

std::unique_lock<std::mutex> ForkSafeLock(const void* object) {
  [[maybe_unused]] static const int registered =
      pthread_atfork(LockStripes, UnlockStripes, UnlockStripes);
  const uint64_t hash = reinterpret_cast<uintptr_t>(object) * 0x9e3779b97f4a7c15;
  return std::unique_lock(stripes[hash >> (64 - kStripeBits)].mutex);
}

}  // namespace pilum
