#pragma once

#include <memory>

#include "store/store.h"

namespace pilum::testing {

// An empty folder that never syncs and goes away with the store. Its uri() can hold a dataset.
inline std::shared_ptr<Store> TempStore() { return OpenScratchStore(std::nullopt).ValueOrDie(); }

}  // namespace pilum::testing
