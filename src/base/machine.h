// What the machine, or the container on it, gives this process.
#pragma once

#include <cstdint>

namespace pilum {

int AvailableCores();
int64_t AvailableMemory();  // bytes

}  // namespace pilum
