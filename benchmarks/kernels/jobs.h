// What is timed: loops that reach the peaks of one core, and the kernels.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/kernels.h"

namespace pilum::benchmarks {

// What a core can only do so much of in a second.
enum Resource {
  kFloatProducts,  // multiplications with their additions
  kWordProducts,   // the same, of int16
  kByteProducts,   // the same, of int8
  kLookups,        // of one byte in a table in registers
  kCacheBytes,     // loaded from the first-level cache
  kMemoryBytes,    // loaded from memory, in order
};

inline constexpr size_t kBeyondCaches = size_t{256} << 20;

struct Job {
  std::string name;
  Resource resource;  // the one that bounds it
  double amount;      // of that resource, in one run
  std::function<void()> run;
};

// One for each resource, at the width of the named kernel table; none if it has no fixed width.
std::vector<Job> PeakJobs(std::string_view instruction_set);

std::vector<Job> KernelJobs(const Kernels& table);

}  // namespace pilum::benchmarks
