// Creates a manifest, unless its version has been made before.
//
// Creating a file if it is absent would be enough, but clean-up frees the names of old manifests,
// and a stale writer that took one would commit where nobody looks. So a writer first creates a
// claim on its version, and then reads the cut-off; clean-up creates its cut-off, and then reads
// the claims. Either the writer sees that its version is past, or clean-up leaves the name taken.
#pragma once

#include <cstdint>
#include <string_view>

#include "table/manifest.h"

namespace pilum {

// Whether the manifest was committed; false if another writer took the version. Any error but
// CommitUnknown means that it did not land.
Result<bool> Publish(Store& store, const Manifest& manifest);

inline constexpr char kClaimFolder[] = "claims";
int64_t ClaimedVersion(std::string_view path);  // 0 if it is no claim

}  // namespace pilum
