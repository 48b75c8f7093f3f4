// Lets the engine run its tasks on an executor of Python's.
#pragma once

#include <memory>

#include "arguments.h"
#include "pilum/executor.h"

namespace pilum::python {

// From `executor` and `num_workers`; null if there is none. It must not be used after `call` ends.
std::shared_ptr<Executor> ReadExecutor(Arguments& arguments, Call& call,
                                       std::optional<int> num_threads);

void BindExecutors(nb::module_& module);

}  // namespace pilum::python
