#include "logging.h"

#include <pthread.h>

#include <atomic>
#include <climits>
#include <memory>
#include <utility>
#include <vector>

#include "base/fork_safe_lock.h"
#include "call.h"
#include "shutdown.h"

namespace pilum::python {
namespace {

// Beyond this, records are dropped until a caller passes the queue on.
constexpr size_t kMaxQueuedRecords = 1000;

thread_local CallLog* current_call_log = nullptr;
std::atomic<bool> has_queued_records = false;
// Under ForkSafeLock(queued_records). It is never destroyed, since threads may log during exit.
std::vector<LogRecord>* queued_records = nullptr;

void QueueRecord(const LogRecord& record) {
  const auto lock = ForkSafeLock(queued_records);
  if (queued_records->size() < kMaxQueuedRecords) queued_records->push_back(record);
  has_queued_records = true;
}

std::vector<LogRecord> TakeQueuedRecords() {
  const auto lock = ForkSafeLock(queued_records);
  has_queued_records = false;
  return std::exchange(*queued_records, {});
}

void SendToPython(const LogRecord& record) {
  Import("pilum._log", "write")(LogTopicName(record.topic), static_cast<int>(record.level),
                                ToText(record.message));
}

class PythonLogSink final : public LogSink {
 public:
  bool Wants(LogTopic topic, LogLevel level) override {
    return MustQueue(topic) || current_call_log->Wants(topic, level);
  }

  void Write(const LogRecord& record) override {
    MustQueue(record.topic) ? QueueRecord(record) : current_call_log->Write(record);
  }

 private:
  static bool MustQueue(LogTopic topic) {
    return current_call_log == nullptr || topic == LogTopic::kStore;
  }
};

}  // namespace

CallLog::CallLog(Call& call) : call_(call), outer_(std::exchange(current_call_log, this)) {}

CallLog::~CallLog() { current_call_log = outer_; }

bool CallLog::Wants(LogTopic topic, LogLevel level) {
  if (!levels_) {
    Levels& levels = levels_.emplace();
    levels.fill(INT_MAX);
    RunLogging([&] {
      const nb::object lowest = Import("pilum._log", "lowest_level");
      for (size_t i = 0; i < levels.size(); ++i) {
        nb::try_cast(lowest(LogTopicName(static_cast<LogTopic>(i))), levels[i]);
      }
    });
  }
  return static_cast<int>(level) >= (*levels_)[static_cast<size_t>(topic)];
}

void CallLog::Write(const LogRecord& record) {
  WriteQueued();
  RunLogging([&] { SendToPython(record); });
}

void CallLog::WriteQueued() {
  if (!has_queued_records.load(std::memory_order_relaxed)) return;
  RunLogging([] {
    for (const LogRecord& record : TakeQueuedRecords()) SendToPython(record);
  });
}

// Python runs signal handlers in whatever code comes next, so those that are due are run first.
// What they raise stops the call, as do KeyboardInterrupt and SystemExit from `code`. Its other
// errors are dropped, such as that nothing can be imported late in an exit.
void CallLog::RunLogging(const std::function<void()>& code) {
  if (IsLockedOutOfPython()) return;
  const WithGil held;
  if (PyErr_CheckSignals() != 0) call_.Stop(nb::python_error());
  try {
    code();
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) call_.Stop(std::move(error));
  }
}

void BindLogging() {
  if (queued_records != nullptr) return;
  queued_records = new std::vector<LogRecord>;
  // What is queued at a fork is the parent's to report.
  pthread_atfork(nullptr, nullptr, [] { queued_records->clear(); });
  SetLogSink(std::make_shared<PythonLogSink>());
}

}  // namespace pilum::python
