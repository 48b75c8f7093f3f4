#include "base/machine.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace pilum {
namespace {

// The folders of this process's control group and its ancestors; any of them may set a limit.
std::vector<std::string> ControlGroups() {
  std::vector<std::string> folders = {"/sys/fs/cgroup"};
  std::ifstream membership("/proc/self/cgroup");
  for (std::string line; std::getline(membership, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::string path = line.substr(3); path.size() > 1; path.resize(path.rfind('/'))) {
      folders.push_back("/sys/fs/cgroup" + path);
    }
  }
  return folders;
}

// Lowers `limit` to the number in the file, if it has one; "max" means no limit.
void LowerTo(const std::string& path, int64_t& limit) {
  int64_t value = 0;
  if (std::ifstream(path) >> value && value > 0) limit = std::min(limit, value);
}

int CountCores() {
  int64_t cores = std::max(1U, std::thread::hardware_concurrency());
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  for (const std::string& folder : ControlGroups()) {
    int64_t quota = 0;
    int64_t period = 0;
    if (std::ifstream(folder + "/cpu.max") >> quota >> period && quota > 0 && period > 0) {
      cores = std::min(cores, (quota + period - 1) / period);
    }
  }
  return static_cast<int>(cores);
}

}  // namespace

int AvailableCores() {
  static const int cores = CountCores();
  return cores;
}

int64_t AvailableMemory() {
  int64_t bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGE_SIZE);
  for (const std::string& folder : ControlGroups()) LowerTo(folder + "/memory.max", bytes);
  LowerTo("/sys/fs/cgroup/memory/memory.limit_in_bytes", bytes);
  return std::min(bytes, AddressSpaceLimit().value_or(bytes));
}

std::optional<int64_t> AddressSpaceLimit() {
  rlim_t lowest = INT64_MAX;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit = {};
    if (getrlimit(resource, &limit) == 0) lowest = std::min(lowest, limit.rlim_cur);
  }
  if (lowest == INT64_MAX) return std::nullopt;
  return static_cast<int64_t>(lowest);
}

bool HasAddressSpace(size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return false;  // NOLINT(performance-no-int-to-ptr)
  munmap(start, bytes);
  return true;
}

void AdviseHugePages([[maybe_unused]] void* data, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (std::align(kHugePage, kHugePage, data, bytes) != nullptr) {
    madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
#endif
}

}  // namespace pilum
