// The Store of a folder on a POSIX file system.
#pragma once

#include <memory>
#include <string>

#include "store/store.h"

namespace pilum {

// A relative path is resolved now, so that changing the working folder later does no harm.
Result<std::shared_ptr<Store>> OpenLocalStore(const std::string& folder);

}  // namespace pilum
