#include "base/arena.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/machine.h"
#include "base/matrix.h"

namespace pilum {

void Arena::Expect(size_t bytes) { capacity_ += RoundUp(bytes, kCacheLine); }

Result<const uint8_t*> Arena::Copy(std::span<const uint8_t> bytes) {
  if (bytes.size() > capacity_ - used_) {
    return Status::CapacityError("an arena was not told to expect ", bytes.size(), " more bytes");
  }
  if (mapping_ == nullptr) {
    // The last huge page is taken if at least half of it will be used.
    const size_t huge = (capacity_ + kHugePage / 2) / kHugePage * kHugePage;
    size_t size = std::max(huge, capacity_ + kCacheLine) + kHugePage;
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {  // NOLINT(performance-no-int-to-ptr)
      return Status::OutOfMemory("cannot map ", size, " bytes");
    }
    mapping_.reset(start, [size](void* mapped) { munmap(mapped, size); });
    first_ = static_cast<uint8_t*>(std::align(kHugePage, 0, start, size));
    AdviseHugePages(first_, huge);
  }
  uint8_t* copy = first_ + used_;
  std::copy(bytes.begin(), bytes.end(), copy);
  used_ += RoundUp(bytes.size(), kCacheLine);
  return copy;
}

}  // namespace pilum
