#include "base/interrupt.h"

#include <utility>

#include "base/exit_gate.h"

namespace pilum {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};

}  // namespace

InterruptScope::State*& CurrentInterruptState() {
  thread_local InterruptScope::State* state = nullptr;
  return state;
}

InterruptScope::InterruptScope(std::function<bool()> interrupted)
    : state_(std::make_unique<State>()) {
  state_->interrupted = std::move(interrupted);
  state_->owner = std::this_thread::get_id();
  state_->next_poll = std::chrono::steady_clock::now() + kPollInterval;
  state_->outer = std::exchange(CurrentInterruptState(), state_.get());
}

InterruptScope::~InterruptScope() { CurrentInterruptState() = state_->outer; }

Status CheckInterrupt() {
  if (IsStoppedForExit()) return MakeError(ErrorKind::kInterrupted, "the process is exiting");
  InterruptScope::State* state = CurrentInterruptState();
  if (state == nullptr) return Status::OK();
  if (!state->stopped && state->owner == std::this_thread::get_id()) {
    const auto now = std::chrono::steady_clock::now();
    if (now >= state->next_poll) {
      state->next_poll = now + kPollInterval;
      state->stopped = state->interrupted();
    }
  }
  return state->stopped ? MakeError(ErrorKind::kInterrupted, "interrupted") : Status::OK();
}

Status CheckInterruptNow() {
  InterruptScope::State* state = CurrentInterruptState();
  if (state != nullptr && state->owner == std::this_thread::get_id()) state->next_poll = {};
  return CheckInterrupt();
}

}  // namespace pilum
