#pragma once

#include <string_view>

namespace pilum {

// The kernels that this process runs: "avx512", "avx2", "neon" or "portable". They are the fastest
// that the processor supports, unless the environment variable PILUM_KERNELS names another of
// those.
std::string_view InstructionSet();

}  // namespace pilum
