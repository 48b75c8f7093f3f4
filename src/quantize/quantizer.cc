#include "quantize/quantizer.h"

#include <array>

namespace pilum {

// Each is defined in its quantizer's file.
const QuantizerKind& FlatKind();
const QuantizerKind& ScalarKind();
const QuantizerKind& ProductKind();
const QuantizerKind& RaBitQKind();
const QuantizerKind& ResidualVqKind();

std::span<const QuantizerKind* const> QuantizerKinds() {
  static const std::array kinds = {&FlatKind(), &ScalarKind(), &ProductKind(), &RaBitQKind(),
                                   &ResidualVqKind()};
  return kinds;
}

const QuantizerKind* FindQuantizerKind(std::string_view name) {
  for (const QuantizerKind* kind : QuantizerKinds()) {
    if (kind->name() == name) return kind;
  }
  return nullptr;
}

void Scorer::Estimate(const RunCodes& packed, float* out) {
  for (uint32_t position = 0; position < packed.count; ++position) {
    Score(packed, {&position, 1}, out + position);
  }
}

void Scorer::ScanRows(const RunCodes& rows, RunMask mask, Candidates& best) {
  std::array<uint32_t, 128> positions;
  std::array<float, 128> estimates;
  for (uint32_t next = 0; next < rows.count;) {
    size_t count = 0;
    for (; next < rows.count && count < positions.size(); ++next) {
      positions[count] = next;
      count += static_cast<size_t>(Allows(mask, next));
    }
    Score(rows, std::span(positions).first(count), estimates.data());
    for (size_t i = 0; i < count; ++i) {
      if (estimates[i] < best.threshold()) best.Add(positions[i], estimates[i]);
    }
  }
}

}  // namespace pilum
