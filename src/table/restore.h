// Commits an old version again.
#pragma once

#include <cstdint>
#include <string_view>

#include "table/snapshot.h"

namespace pilum {

// A restore pins its version and then reads the cut-off; clean-up commits its cut-off and then
// reads the pins. So one of the two always sees the other.
inline constexpr char kPinFolder[] = "pins";
int64_t PinnedVersion(std::string_view path);  // 0 if it is no pin

// The new version has the rows and indexes of `source`. It works even if the latest manifest is
// damaged. NotFound if clean-up has removed `source`.
Result<SnapshotPtr> RestoreVersion(const SnapshotPtr& source);

}  // namespace pilum
