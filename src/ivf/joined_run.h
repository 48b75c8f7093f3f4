// The runs of a small partition, as one run in memory. A delta of a few rows costs a query about as
// much as a hundred more rows in the main run, and nearly every partition of a live index has one.
// Joined runs lie in huge pages, as those of a fresh build do in its file.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "base/arena.h"
#include "ivf/partition_table.h"
#include "store/checked_file.h"

namespace pilum {

// Thread-safe. Its entries are those of the runs one after another, so ids need not ascend.
class JoinedRun {
 public:
  struct Part {
    FileRange bytes;  // of a mapped file
    size_t count = 0;
  };

  // The size of the partition's joined run, or 0 if it cannot have one or would gain little by it.
  static size_t SizeFor(const Model& model, const Partition& partition);

  // The model, the files and the arena must outlive it. The arena must expect its size.
  JoinedRun(const Model& model, std::vector<Part> parts, Arena& arena);

  // The first call reads and verifies the parts.
  Result<const uint8_t*> Bytes() const;

 private:
  Result<Buffer<uint8_t>> Join() const;

  const Model& model_;
  std::vector<Part> parts_;
  Arena& arena_;
  mutable std::atomic<const uint8_t*> bytes_ = nullptr;  // set once
};

}  // namespace pilum
