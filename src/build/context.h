// What every stage of a build or a repair works with.
#pragma once

#include <cstdint>
#include <optional>

#include "index/source.h"
#include "index/spec.h"
#include "pilum/resources.h"
#include "table/snapshot.h"

namespace pilum {

struct BuildContext {
  SnapshotPtr snapshot;
  VectorSource source;
  Resources resources;
  int threads = 1;
  // What the memory limit leaves for the stage at hand: the sample, the shuffle or the runs.
  int64_t spare_bytes = 0;

  // Validates the resources, and refuses a memory limit that cannot hold a build of this many
  // entries and partitions, naming the amount needed. It uses fewer threads rather than refuse.
  static Result<BuildContext> Make(SnapshotPtr snapshot, VectorSource source,
                                   const Resources& resources, const IndexSpec& spec,
                                   int64_t entries, int64_t partitions);

  const ProgressCallback& progress() const { return resources.progress_callback; }
};

}  // namespace pilum
