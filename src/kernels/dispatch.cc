#include <cstdlib>
#include <cstring>

#include "kernels/instruction_sets.h"
#include "kernels/kernels.h"
#include "pilum/instruction_set.h"

namespace pilum {

std::vector<const Kernels*> SupportedKernels() {
  std::vector<const Kernels*> tables = {&PortableKernels()};
#ifdef __x86_64__
  // Every processor with these also has F16C and POPCNT.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    tables.push_back(&Avx2Kernels());
  }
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
