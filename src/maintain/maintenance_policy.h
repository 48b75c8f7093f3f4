// When each kind of maintenance pays. The figures were set on `python -m benchmarks soak`.
#pragma once

#include <cstdint>

#include "table/compaction_policy.h"
#include "table/index_kind.h"

namespace pilum {

struct MaintenancePolicy {
  // Nobody has asked for few files, so this rewrites about half as much as CompactFiles does.
  CompactionPolicy compaction = {.growth = 4, .free_bytes = 0, .stale_share = 0.2};

  // Every query scans the rows that an index lacks, and its own work grows with the root of the
  // index's rows. So new rows are indexed at this many times that root. Fewer keeps queries
  // quicker, and writes more: each update saves part of the partition table again.
  double unindexed_per_root = 0.75;
  // Up to this many rows cost a query next to nothing.
  int64_t harmless_rows = 32;
  // Deleted rows cost only their share of a scan, and finding them reads every id in the index.
  double deleted_share = 0.02;

  // Clean-up reads every version that stays, so a recurring one waits until this share of that
  // number has expired.
  double expired_share = 0.125;

  bool IsDue(const IndexBacklog& backlog) const;
  bool IsCleanUpDue(int64_t expired_versions, int64_t kept_versions) const;
};

}  // namespace pilum
