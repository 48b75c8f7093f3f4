#pragma once

#include <unistd.h>

#include <memory>
#include <tuple>
#include <utility>

#include "base/fork_safe_lock.h"

namespace pilum {

// State that threads wait on. A forked child has none of those threads, and perhaps a locked mutex,
// so it abandons its copy and starts afresh.
template <typename T>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() { AbandonIfInherited(); }

  std::shared_ptr<T> Get() {
    const auto lock = ForkSafeLock(this);
    AbandonIfInherited();
    if (state_ == nullptr) state_ = std::make_unique<std::shared_ptr<T>>(std::make_shared<T>());
    return *state_;
  }

 private:
  void AbandonIfInherited() {
    const pid_t process = getpid();
    if (std::exchange(owner_, process) != process) std::ignore = state_.release();
  }

  pid_t owner_ = getpid();
  std::unique_ptr<std::shared_ptr<T>> state_;
};

}  // namespace pilum
