// The Store of a folder on a POSIX file system.
#pragma once

#include <memory>
#include <string>

#include "store/store.h"

namespace pilum {

// A relative path is resolved now, so that changing the working folder later does no harm.
Result<std::shared_ptr<Store>> OpenLocalStore(const std::string& folder);

// The store to write files to that are worthless after the operation and checked when it resumes.
// On a disk of this machine it does not sync them, since only a crash that ends all of their
// readers can lose them. Elsewhere it is `store` itself.
std::shared_ptr<Store> StoreForWorkFiles(std::shared_ptr<Store> store);

}  // namespace pilum
