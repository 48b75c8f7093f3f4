// What the machine, or the container on it, gives this process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace pilum {

inline constexpr size_t kHugePage = size_t{2} << 20;

int AvailableCores();
int64_t AvailableMemory();  // bytes

// The most bytes that the process may map, if `ulimit -v` or `ulimit -d` sets a limit.
std::optional<int64_t> AddressSpaceLimit();
// Whether this many more bytes could be mapped now.
bool HasAddressSpace(size_t bytes);

// A hint for memory that is not yet touched and will be read at random.
void AdviseHugePages(void* data, size_t bytes);

}  // namespace pilum
