// The kernel table of each instruction set. Only SupportedKernels knows which may run.
#pragma once

#include "kernels/kernels.h"

namespace pilum {

const Kernels& PortableKernels();

#ifdef __x86_64__
const Kernels& Avx2Kernels();
const Kernels& Avx512Kernels();
#elif defined(__aarch64__)
const Kernels& NeonKernels();
#endif

}  // namespace pilum
