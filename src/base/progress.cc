#include "base/progress.h"

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace pilum {

ProgressStage::ProgressStage(const ProgressCallback& callback, std::string stage, int64_t total)
    : callback_(callback), progress_{std::move(stage), 0, total} {
  if (const LoggedWork* work = LoggedWork::Current()) {
    work->Note(LogLevel::kDebug, "stage ", Quoted{progress_.stage}, " started");
  }
  Report(0);
}

void ProgressStage::Advance(int64_t amount) {
  const int64_t completed = completed_ += amount;
  if (callback_ && std::this_thread::get_id() == owner_ &&
      std::chrono::steady_clock::now() >= next_report_) {
    Report(progress_.total > 0 ? std::min(completed, progress_.total) : completed);
  }
}

void ProgressStage::Finish() {
  if (progress_.total == 0) progress_.total = completed_;
  Report(progress_.total);
  if (const LoggedWork* work = LoggedWork::Current()) {
    work->Note(LogLevel::kDebug, "stage ", Quoted{progress_.stage}, " took ", TimeSince{start_});
  }
}

void ProgressStage::Report(int64_t completed) {
  if (!callback_) return;
  next_report_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
  progress_.completed = completed;
  callback_(progress_);
}

}  // namespace pilum
