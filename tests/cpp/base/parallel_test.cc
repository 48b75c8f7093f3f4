#include "base/parallel.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <new>
#include <thread>

#include "pilum/resources.h"
#include "support/status_macros.h"

namespace pilum {
namespace {

int64_t NestedSum(int threads) {
  std::atomic<int64_t> sum = 0;
  const Status status = ParallelFor(threads, 50, [&](int64_t outer) {
    return ParallelFor(threads, 20, [&](int64_t inner) {
      sum += outer * 20 + inner;
      return Status::OK();
    });
  });
  return status.ok() ? sum.load() : -1;
}

TEST(ParallelFor, RunsEveryItemOnceWhenNested) {
  for (const int threads : {1, 2, 7}) EXPECT_EQ(NestedSum(threads), 999 * 1000 / 2);
}

TEST(ParallelFor, ReturnsTheErrorOfTheLowestItem) {
  const auto body = [](int64_t i) { return i >= 17 ? Corrupt("item ", i) : Status::OK(); };
  EXPECT_ERROR(ParallelFor(4, 1000, body), kCorrupt, "item 17");
}

TEST(ParallelFor, StopsWhenInterrupted) {
  const InterruptScope scope([] { return true; });
  const auto body = [](int64_t) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return Status::OK();
  };
  EXPECT_ERROR(ParallelFor(2, 100000, body), kInterrupted, "interrupted");
}

TEST(ParallelFor, ReportsALackOfMemoryOnAnyThread) {
  for (const int threads : {1, 4}) {
    const Status status =
        ParallelFor(threads, 100, [](int64_t) -> Status { throw std::bad_alloc(); });
    EXPECT_TRUE(status.IsOutOfMemory()) << status.ToString();
  }
}

TEST(GrainFor, SharesAShortLoopAndKeepsRangesWorthATask) {
  EXPECT_EQ(GrainFor(2, 100000, 800), 800);
  EXPECT_EQ(GrainFor(2, 801, 800), 201);
  EXPECT_EQ(GrainFor(1, 700, 800), 700);
  EXPECT_EQ(GrainFor(64, 801, 800), 100);
  EXPECT_EQ(GrainFor(2, 0, 1), 1);
}

TEST(ParallelFor, WorksInAForkedChild) {
  const int64_t expected = NestedSum(3);
  const pid_t child = fork();
  if (child == 0) _exit(NestedSum(3) == expected ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace pilum
