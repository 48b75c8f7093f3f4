#pragma once

#include <mutex>

namespace pilum {

// Locks the mutex that guards `object`, one of a shared few that fork waits for, so that a child
// never inherits one locked. Hold it briefly: no I/O, no callback and no second lock.
std::unique_lock<std::mutex> ForkSafeLock(const void* object);

}  // namespace pilum
