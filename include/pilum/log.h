// Where the engine reports builds, commits, retries and maintenance. By default, nowhere.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace pilum {

// The values are those of Python's logging. There is none for errors, which are returned.
enum class LogLevel : uint8_t { kDebug = 10, kInfo = 20, kWarning = 30 };

enum class LogTopic : uint8_t { kBuild, kCommit, kMaintain, kStore, kLast = kStore };

// "build", "commit", "maintain" or "store".
const char* LogTopicName(LogTopic topic);

struct LogRecord {
  LogTopic topic = LogTopic::kBuild;
  LogLevel level = LogLevel::kInfo;
  std::string message;  // one line of printable UTF-8, with no secret, row value or query
};

// Both methods are called from many threads at once. A std::exception from them is ignored. Records
// of kStore come from the middle of a request, perhaps on one of Arrow's threads: for those, do not
// call Pilum or wait for a thread that does.
class LogSink {
 public:
  virtual ~LogSink() = default;

  // Asked before a message is put together.
  virtual bool Wants(LogTopic topic, LogLevel level) = 0;
  virtual void Write(const LogRecord& record) = 0;
};

// For the whole process; null turns logging off. A record under way may still reach the old sink.
void SetLogSink(std::shared_ptr<LogSink> sink);

}  // namespace pilum
