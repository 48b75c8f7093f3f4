#include "base/parallel.h"

#include <arrow/buffer.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <future>
#include <mutex>
#include <new>
#include <thread>
#include <utility>

#include "base/exit_gate.h"
#include "base/fork_gate.h"
#include "base/interrupt.h"
#include "base/machine.h"

namespace pilum {
namespace {

// The address space that a thread takes with glibc: its stack, and a heap of its own.
constexpr size_t kThreadAddressSpace = size_t{8 + 64} << 20;
// What must stay free under a limit on address space, however few threads there are.
constexpr size_t kSpareAddressSpace = size_t{256} << 20;

// Each has its own threads, so that the buffers which searches keep stay on a few.
enum class Workload { kComputing, kWaiting };

// One call of ParallelFor. It lives on the caller's stack until its last helper has left.
struct Loop {
  const std::function<Status(int64_t)>* body = nullptr;
  int64_t count = 0;
  InterruptScope::State* interrupt = nullptr;
  int helpers_wanted = 0;   // guarded by the pool's mutex
  int helpers_running = 0;  // likewise
  std::atomic<int64_t> next = 0;
  std::atomic<bool> out_of_memory = false;  // a flag, since a Status takes memory to make
  std::mutex error_mutex;
  int64_t error_item = 0;
  Status error;

  Status RunItem(int64_t item) const {
    const DelayFork working;
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    try {
      return (*body)(item);
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& exception) {
      return Status::UnknownError(exception.what());
    }
  }

  void RunItems() {
    while (!IsStoppedForExit()) {
      const int64_t item = next++;
      if (item >= count) return;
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

  template <typename Step>
  void NotingOutOfMemory(const Step& step) {
    try {
      step();
    } catch (const std::bad_alloc&) {
      next = count;
      out_of_memory = true;
    }
  }

  void Work() {
    NotingOutOfMemory([this] { RunItems(); });
  }

  Status Outcome() {
    if (out_of_memory) return Status::OutOfMemory("out of memory");
    // Items are left over only if the process is exiting.
    return error.ok() && next < count ? CheckInterrupt() : std::move(error);
  }
};

// glibc allocates a library's thread-local variables when a thread first uses them, and ends the
// process if it cannot. This uses those of Pilum, of C++ exceptions and of Arrow's allocator.
void AllocateThreadLocals() {
  CurrentInterruptState() = nullptr;
  try {
    static_cast<void>(arrow::AllocateBuffer(1));
    throw std::bad_alloc();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): throwing was the point
  }
}

class Pool {
 public:
  // Never destroyed: their threads may outlive main. A forked child has none of those, and perhaps
  // a locked mutex, so it starts new pools.
  static Pool& Get(Workload workload) {
    static Pool* pools = [] {
      pthread_atfork(nullptr, nullptr, [] { pools = new Pool[2]; });
      return new Pool[2];
    }();
    return pools[workload == Workload::kComputing ? 0 : 1];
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
      loop.NotingOutOfMemory([] { static_cast<void>(CheckInterrupt()); });
      lock.lock();
    }
  }

 private:
  // If no more threads are to be had, the caller and the existing ones do the work.
  void Grow(int size) {
    if (size_ >= size) return;
    const bool limited = AddressSpaceLimit().has_value();
    try {
      for (; size_ < size; ++size_) {
        // The threads leave at least as much address space as they take.
        if (limited && !HasAddressSpace(kSpareAddressSpace + size_ * kThreadAddressSpace)) return;
        StartThread(/*await=*/limited);
      }
    } catch (const std::exception&) {
      return;
    }
  }

  // With `await`, the thread has taken its memory on return, so the next check sees what is left.
  void StartThread(bool await) {
    std::promise<void> started;
    const std::future<void> ready = started.get_future();
    std::thread([this, await, started = std::move(started)]() mutable {
      if (await) AllocateThreadLocals();
      started.set_value();
      Serve();
    }).detach();
    if (await) ready.wait();
  }

  [[noreturn]] void Serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      work_ready_.wait(lock, [&] { return !waiting_.empty(); });
      Loop& loop = *waiting_.front();
      if (--loop.helpers_wanted == 0) waiting_.pop_front();
      ++loop.helpers_running;
      lock.unlock();
      {
        const DelayExit working;
        CurrentInterruptState() = loop.interrupt;
        loop.Work();
        CurrentInterruptState() = nullptr;
      }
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
[[maybe_unused]] const Pool& kPoolAtLoad = Pool::Get(Workload::kComputing);

Status RunLoop(Workload workload, int threads, int64_t count,
               const std::function<Status(int64_t)>& body) {
  Loop loop;
  loop.body = &body;
  loop.count = count;
  const auto helpers = static_cast<int>(std::min<int64_t>(threads, count) - 1);
  if (helpers > 0) {
    loop.interrupt = CurrentInterruptState();
    Pool::Get(workload).Run(loop, helpers);
  } else {
    loop.Work();
  }
  return loop.Outcome();
}

}  // namespace

Result<int> ResolveThreads(std::optional<int> num_threads) {
  if (!num_threads) return std::min(AvailableCores(), kMaxThreads);
  if (*num_threads < 1 || *num_threads > kMaxThreads) {
    return InvalidInput("num_threads must be 1 to ", kMaxThreads, ", not ", *num_threads);
  }
  return *num_threads;
}

Status ParallelFor(int threads, int64_t count, const std::function<Status(int64_t)>& body) {
  return RunLoop(Workload::kComputing, threads, count, body);
}

Status ParallelRequests(int threads, int64_t count, const std::function<Status(int64_t)>& body) {
  return RunLoop(Workload::kWaiting, threads, count, body);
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
