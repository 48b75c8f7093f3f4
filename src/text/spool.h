// Holds bytes that are needed again later: in memory while they fit, and else in scratch files.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "store/store.h"

namespace pilum {

// For one thread. Its files are unlinked as soon as they are mapped, so none outlives the process.
class Spool {
 public:
  Spool(int64_t memory_bytes, std::optional<std::string> scratch_dir)
      : memory_bytes_(memory_bytes), scratch_dir_(std::move(scratch_dir)) {}

  Status Add(std::string bytes);
  std::vector<Mapping> Take();  // what was added, in order; it is then empty again

 private:
  Status Spill();

  int64_t memory_bytes_;
  std::optional<std::string> scratch_dir_;
  std::vector<Mapping> items_;
  size_t num_spilled_ = 0;  // the first so many
  int64_t held_bytes_ = 0;
};

}  // namespace pilum
