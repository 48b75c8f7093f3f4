// Running the tasks of a build or a repair on a cluster.
//
// The process that starts the operation is its driver. It describes each task in a few kilobytes
// and commits the result. Tasks read their input from the dataset's storage and leave their output
// there, so every worker must reach the dataset under the driver's URI.
#pragma once

#include <arrow/status.h>

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "pilum/table_options.h"

namespace pilum {

// Runs one task, in any process that has the driver's version of Pilum. Thread-safe. Running a task
// again, even while an earlier attempt is at work, changes nothing. A task holds no storage option.
arrow::Status RunTask(std::string_view task, const StorageOptions& storage = {});

// Give one to an operation through Resources::executor.
class Executor {
 public:
  virtual ~Executor() = default;

  // How many tasks it runs at once. Work is cut to suit, which does not change the result.
  virtual int num_workers() const = 0;

  // Has RunTask called for each of the tasks, which are independent, with the dataset's `storage`
  // options; they may hold secrets. As task i succeeds it calls finished(i), on the calling thread.
  // It returns the first error of a task or of `finished`.
  virtual arrow::Status Run(std::span<const std::string> tasks, const StorageOptions& storage,
                            const std::function<arrow::Status(size_t)>& finished) = 0;
};

}  // namespace pilum
