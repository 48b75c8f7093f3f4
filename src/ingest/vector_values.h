// Moves the values of one vector between the stored types and double, which holds them all.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/vector_type.h"

namespace pilum {

void LoadValues(const uint8_t* bytes, ValueType type, std::span<double> values);

// Returns the first value that `type` cannot hold, if any: a float type rounds but must not
// overflow, and an integer type must be exact.
std::optional<double> StoreValues(std::span<const double> values, ValueType type, uint8_t* bytes);

}  // namespace pilum
