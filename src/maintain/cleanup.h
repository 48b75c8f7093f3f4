// Removes old versions and the files that no version needs.
#pragma once

#include <chrono>
#include <memory>

#include "pilum/table_options.h"
#include "store/store.h"

namespace pilum {

// A file that no version has ever named may belong to a write at work, and is kept this long.
inline constexpr std::chrono::days kUncommittedGrace{7};

// See Dataset::CleanupOldVersions. It makes no version, and is safe beside other writers and other
// clean-ups unless `delete_unverified` is set.
Result<CleanupReport> CleanUp(const std::shared_ptr<Store>& store,
                              std::chrono::microseconds older_than, bool delete_unverified);

}  // namespace pilum
