#include "subindex/sub_index.h"

#include <array>

namespace pilum {

std::span<const SubIndexKind* const> SubIndexKinds() {
  static const std::array kinds = {&ScanKind(), &HnswKind()};
  return kinds;
}

}  // namespace pilum
