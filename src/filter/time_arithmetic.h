// Intervals, and sums and conversions of dates and times.
#pragma once

#include <arrow/scalar.h>

#include <memory>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "filter/operand.h"

namespace pilum {

using SqlInterval = arrow::MonthDayNanoIntervalType::MonthDayNanos;

// Amounts with their units, such as "1 day 2.5 hours". A clock time, 02:30:00, may come last.
Result<SqlInterval> ParseInterval(std::string_view text);
bool IsIntervalUnit(std::string_view word);

bool IsMoment(const arrow::DataType& type);  // a date or a timestamp
bool IsTimeOperand(const Operand& operand);  // also a time, a duration or an interval

// An interval as a duration, with days of 24 hours. Any other operand is left as it is.
Result<Operand> AsDuration(const Operand& operand);

// Text or a moment, as a date, timestamp or time. What is finer than `type` is cut off.
Result<Operand> ConvertTime(const Operand& operand, const std::shared_ptr<arrow::DataType>& type);

// What the clocks of a timestamp's zone show. A moment without a zone is left as it is.
Result<Operand> WallClock(const Operand& moment);
// The reverse. A repeated or skipped hour is read as ToInstant does.
Result<Operand> InZone(const Operand& wall_clock, std::string_view zone);

// Lets a moment with a zone meet one without, as in comparisons: a constant with a zone is taken in
// UTC, and otherwise the one without takes the other's.
Status MatchZones(Operand& a, Operand& b);

// Calculate, where one operand IsTimeOperand. `function` is Arrow's name for `op`.
Result<Operand> CalculateTimes(Op op, const char* function, std::vector<Operand> operands);

}  // namespace pilum
