#include <cstdlib>
#include <cstring>

#include "kernels/instruction_sets.h"
#include "kernels/kernels.h"
#include "pilum/instruction_set.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace pilum {
namespace {

#ifdef __x86_64__
// __builtin_cpu_supports also asks whether the operating system saves the wide registers.
bool HasAvx2() {
  __builtin_cpu_init();  // this may run before the constructor that would call it
  unsigned unused = 0;
  unsigned features = 0;  // older Clangs have no name for F16C
  __get_cpuid(1, &unused, &unused, &features, &unused);
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("popcnt") && (features & bit_F16C) != 0;
}

// Ice Lake, Zen 4 and later. The Xeons before them lack VBMI, and slow their clocks for AVX-512.
bool HasAvx512() {
#ifdef PILUM_EMULATE_AVX512
  return HasAvx2();
#else
  return HasAvx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vnni");
#endif
}
#endif

}  // namespace

std::vector<const Kernels*> SupportedKernels() {
  std::vector<const Kernels*> tables = {&PortableKernels()};
#ifdef __x86_64__
  if (HasAvx2()) tables.push_back(&Avx2Kernels());
  if (HasAvx512()) tables.push_back(&Avx512Kernels());
#elif defined(__aarch64__)
  tables.push_back(&NeonKernels());
#endif
  return tables;
}

const Kernels& ChooseKernels() {
  const std::vector<const Kernels*> tables = SupportedKernels();
  if (const char* wanted = std::getenv("PILUM_KERNELS")) {
    for (const Kernels* table : tables) {
      if (std::strcmp(table->name, wanted) == 0) return *table;
    }
  }
  return *tables.back();
}

std::string_view InstructionSet() { return kernels().name; }

}  // namespace pilum
