// The one source of threads.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "base/status.h"

namespace pilum {

inline constexpr int kMaxThreads = 1024;

// The thread count to use for a `num_threads` option: by default the cores this process may use.
Result<int> ResolveThreads(std::optional<int> num_threads);

// Runs body(0) ... body(count - 1), in any order, on up to `threads` threads, of which the caller
// is one. After an error or an interrupt no further item starts, and the error of the lowest item
// is returned. It may be nested, called from many threads at once, and used after fork. It
// uses fewer threads if the system refuses more, or if they would take too much address space.
Status ParallelFor(int threads, int64_t count, const std::function<Status(int64_t)>& body);

// The same for items that wait for a server, on a pool of their own.
Status ParallelRequests(int threads, int64_t count, const std::function<Status(int64_t)>& body);

// The same over [0, count) cut into ranges of `grain`; the cuts do not depend on `threads`.
Status ParallelForRanges(int threads, int64_t count, int64_t grain,
                         const std::function<Status(int64_t begin, int64_t end)>& body);

// A grain of at most `largest` that shares even a short loop among the threads. It is for loops
// whose result does not depend on the cuts.
int64_t GrainFor(int threads, int64_t count, int64_t largest);

}  // namespace pilum
