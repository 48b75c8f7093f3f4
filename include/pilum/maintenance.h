// Options and results of looking after a collection.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "pilum/index.h"
#include "pilum/table_options.h"

namespace pilum {

struct MaintainOptions {
  std::chrono::microseconds older_than = std::chrono::days(7);  // clean-up's grace period
  bool dry_run = false;  // report the plan and change nothing
  // For a caller that comes back every few seconds. Clean-up reads every version that it keeps, so
  // it then waits until enough others have expired.
  bool recurring = false;
};

struct MaintainReport {
  CompactReport compaction;
  std::vector<OptimizeReport> indices;
  CleanupReport cleanup;
};

struct StorageStats {
  int64_t data_bytes = 0;   // of the handle's version: rows, deletions and its manifest
  int64_t index_bytes = 0;  // likewise
  int64_t old_bytes = 0;    // all else: other versions, and files that were never committed
  int64_t num_files = 0;
  int64_t num_versions = 0;
};

}  // namespace pilum
