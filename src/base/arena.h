#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "base/status.h"

namespace pilum {

// Memory in huge pages, for many small things that are read at random and freed together. It is
// taken from the system as it fills. Not thread-safe.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  // Makes room for one later Copy. All calls come before the first of those.
  void Expect(size_t bytes);

  // The copy starts on a cache line, and kernels may read one line past it. Fails if no room was
  // made for it.
  Result<const uint8_t*> Copy(std::span<const uint8_t> bytes);

 private:
  size_t capacity_ = 0;
  size_t used_ = 0;
  std::shared_ptr<void> mapping_;
  uint8_t* first_ = nullptr;
};

}  // namespace pilum
