// What the machine, or the container on it, gives this process.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pilum {

inline constexpr size_t kHugePage = size_t{2} << 20;

int AvailableCores();
int64_t AvailableMemory();  // bytes

// A hint for memory that is not yet touched and will be read at random.
void AdviseHugePages(void* data, size_t bytes);

}  // namespace pilum
