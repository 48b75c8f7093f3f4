// Dates and times in filters.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <string_view>

#include "base/status.h"
#include "filter/constant.h"

namespace pilum {

inline constexpr int64_t kNanosPerSecond = 1'000'000'000;
inline constexpr int64_t kNanosPerDay = 86'400 * kNanosPerSecond;

inline Int128 FloorDivide(Int128 value, int64_t unit) {
  return value / unit - (value % unit < 0 ? 1 : 0);
}

// What one step of a date, timestamp, time or duration type is worth.
int64_t NanosPerUnit(const arrow::DataType& type);

// The zone of a timestamp type; empty if it has none, and for every other type.
std::string_view ZoneOf(const arrow::DataType& type);

// YYYY-MM-DD[( |T)hh:mm[:ss[.f]][ ][Z|UTC|(+|-)hh[[:]mm]]]
Result<Constant> ParseTimestamp(std::string_view text);

// hh:mm[:ss[.f]]
Result<Constant> ParseTime(std::string_view text);

// The instant at which the clocks of `zone` show `wall_clock`. Of a repeated hour it is the first;
// of a skipped hour, the moment of the change.
Result<Int128> ToInstant(Int128 wall_clock, std::string_view zone);

}  // namespace pilum
