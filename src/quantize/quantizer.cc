#include "quantize/quantizer.h"

#include <array>
#include <numeric>

#include "kernels/kernels.h"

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
  constexpr size_t kAtOnce = 128;
  std::array<uint32_t, kAtOnce> positions;
  std::array<float, kAtOnce + kBlockStep> estimates;
  std::array<uint32_t, kAtOnce> hits;
  for (uint32_t next = 0; next < rows.count;) {
    size_t count = 0;
    if (mask == nullptr) {
      count = std::min(kAtOnce, rows.count - next);
      std::iota(positions.begin(), positions.begin() + count, next);
      next += count;
    }
    for (; next < rows.count && count < kAtOnce; ++next) {
      positions[count] = next;
      count += static_cast<size_t>(Allows(mask, next));
    }
    Score(rows, std::span(positions).first(count), estimates.data());
    std::fill_n(&estimates[count], kBlockStep, INFINITY);
    const size_t below = kernels().positions_below(estimates.data(), RoundUp(count, kBlockStep),
                                                   best.threshold(), hits.data());
    for (const uint32_t i : std::span(hits).first(below)) {
      if (estimates[i] < best.threshold()) best.Add(positions[i], estimates[i]);
    }
  }
}

}  // namespace pilum
