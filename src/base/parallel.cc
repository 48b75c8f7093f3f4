#include "base/parallel.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>
#include <utility>

#include "base/fork_gate.h"
#include "base/interrupt.h"
#include "base/machine.h"

namespace pilum {
namespace {

// One call of ParallelFor. It lives on the caller's stack until its last helper has left.
struct Loop {
  const std::function<Status(int64_t)>* body = nullptr;
  int64_t count = 0;
  InterruptScope::State* interrupt = nullptr;
  int helpers_wanted = 0;   // guarded by the pool's mutex
  int helpers_running = 0;  // likewise
  std::atomic<int64_t> next = 0;
  std::mutex error_mutex;
  int64_t error_item = 0;
  Status error;

  Status RunItem(int64_t item) const {
    const DelayFork working;
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    try {
      return (*body)(item);
    } catch (const std::bad_alloc&) {
      return Status::OutOfMemory("out of memory");
    } catch (const std::exception& exception) {
      return Status::UnknownError(exception.what());
    }
  }

  void Work() {
    for (int64_t item = next++; item < count; item = next++) {
      Status status = RunItem(item);
      if (status.ok()) continue;
      next = count;
      const std::lock_guard lock(error_mutex);
      if (error.ok() || item < error_item) {
        error = std::move(status);
        error_item = item;
      }
    }
  }
};

class Pool {
 public:
  // Never destroyed: its threads may outlive main. A forked child has none of them, and perhaps a
  // locked mutex, so it starts a new pool.
  static Pool& Get() {
    static Pool* pool = [] {
      pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
      return new Pool;
    }();
    return *pool;
  }

  void Run(Loop& loop, int helpers) {
    std::unique_lock lock(mutex_);
    loop.helpers_wanted = helpers;
    waiting_.push_back(&loop);
    Grow(helpers);
    lock.unlock();
    for (int i = 0; i < helpers; ++i) work_ready_.notify_one();

    loop.Work();

    const AllowFork waiting;  // the helpers may have stopped for one
    lock.lock();
    std::erase(waiting_, &loop);
    while (!helper_left_.wait_for(lock, std::chrono::milliseconds(50),
                                  [&] { return loop.helpers_running == 0; })) {
      // Only this thread may poll its scope; the helpers see the answer.
      lock.unlock();
      CheckInterrupt().ok();
      lock.lock();
    }
  }

 private:
  void Grow(int size) {
    try {
      for (; size_ < size; ++size_) std::thread([this] { Serve(); }).detach();
    } catch (const std::system_error&) {
      // No more threads are to be had. The caller and the existing ones do the work.
    }
  }

  [[noreturn]] void Serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      work_ready_.wait(lock, [&] { return !waiting_.empty(); });
      Loop& loop = *waiting_.front();
      if (--loop.helpers_wanted == 0) waiting_.pop_front();
      ++loop.helpers_running;
      lock.unlock();
      CurrentInterruptState() = loop.interrupt;
      loop.Work();
      CurrentInterruptState() = nullptr;
      lock.lock();
      if (--loop.helpers_running == 0) helper_left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable work_ready_;
  std::condition_variable helper_left_;
  std::deque<Loop*> waiting_;
  int size_ = 0;
};

// A fork that is already waiting for work would skip a handler that this work registers.
[[maybe_unused]] const Pool& kPoolAtLoad = Pool::Get();

}  // namespace

Result<int> ResolveThreads(std::optional<int> num_threads) {
  if (!num_threads) return std::min(AvailableCores(), kMaxThreads);
  if (*num_threads < 1 || *num_threads > kMaxThreads) {
    return InvalidInput("num_threads must be 1 to ", kMaxThreads, ", not ", *num_threads);
  }
  return *num_threads;
}

Status ParallelFor(int threads, int64_t count, const std::function<Status(int64_t)>& body) {
  Loop loop;
  loop.body = &body;
  loop.count = count;
  const auto helpers = static_cast<int>(std::min<int64_t>(threads, count) - 1);
  if (helpers > 0) {
    loop.interrupt = CurrentInterruptState();
    Pool::Get().Run(loop, helpers);
  } else {
    loop.Work();
  }
  return std::move(loop.error);
}

Status ParallelForRanges(int threads, int64_t count, int64_t grain,
                         const std::function<Status(int64_t, int64_t)>& body) {
  return ParallelFor(threads, (count + grain - 1) / grain,
                     [&](int64_t i) { return body(i * grain, std::min(count, (i + 1) * grain)); });
}

int64_t GrainFor(int threads, int64_t count, int64_t largest) {
  constexpr int64_t kSmallestShare = 8;  // of the largest grain
  const int64_t ranges = threads == 1 ? 1 : 2 * int64_t{threads};
  return std::clamp((count + ranges - 1) / ranges, (largest - 1) / kSmallestShare + 1, largest);
}

}  // namespace pilum
