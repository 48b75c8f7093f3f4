#include "base/log.h"

#include <gtest/gtest.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/status_macros.h"
#include "support/temp_store.h"
#include "support/test_table.h"

namespace pilum::testing {
namespace {

struct KeepingSink final : LogSink {
  bool Wants(LogTopic /*topic*/, LogLevel level) override { return level >= LogLevel::kInfo; }
  void Write(const LogRecord& record) override {
    messages.push_back(record.message);
    if (throws) throw std::runtime_error("the sink is broken");
  }

  std::vector<std::string> messages;
  bool throws = false;
};

class Logging : public ::testing::Test {
 protected:
  Logging() { SetLogSink(sink_); }
  ~Logging() override { SetLogSink(nullptr); }

  std::shared_ptr<KeepingSink> sink_ = std::make_shared<KeepingSink>();
};

TEST_F(Logging, ASinkGetsWhatItWantsUntilItIsRemoved) {
  Log(LogTopic::kBuild, LogLevel::kDebug, "unwanted");
  Log(LogTopic::kBuild, LogLevel::kInfo, "wanted ", 1);
  SetLogSink(nullptr);
  Log(LogTopic::kBuild, LogLevel::kInfo, "too late");
  EXPECT_EQ(sink_->messages, std::vector<std::string>{"wanted 1"});
}

TEST_F(Logging, BytesThatAreNotUtf8AreEscaped) {
  // A lone continuation, an overlong line feed, a surrogate, and a character that is cut short.
  Log(LogTopic::kBuild, LogLevel::kInfo, "\x9b \xc0\x8a \xed\xa0\x80 \xff \U0001F600 \xe2\x80");
  EXPECT_EQ(sink_->messages.at(0), "\\x9b \\xc0\\x8a \\xed\\xa0\\x80 \\xff \U0001F600 \\xe2\\x80");
}

TEST_F(Logging, ASinkThatThrowsFailsNoCommit) {
  sink_->throws = true;
  ASSERT_OK_AND_ASSIGN(Dataset dataset, CreateThrough(TempStore(), 30, 10));
  ASSERT_OK(dataset.Insert(TestRows(30, 35)));
  EXPECT_EQ(*ReadIds(dataset), IdRange(0, 35));
  EXPECT_EQ(sink_->messages.back(), "committed version 2 of '" + dataset.uri() + "': append");
}

}  // namespace
}  // namespace pilum::testing
