// A JSON value may be of another kind in each row. It takes part in SQL as one typed operand for
// each kind, which is null in the rows that have another.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "filter/operand.h"

namespace pilum {

enum class JsonAs : uint8_t {
  kInteger,     // int64
  kBigInteger,  // a decimal, for one beyond int64
  kReal,        // float64, for any other number
  kBool,
  kText,
  kNested,  // the text of an array or an object
  // These overlap with those above.
  kMoment,      // a string that spells a date or a timestamp; in UTC unless it names a zone
  kClock,       // the same without its zone, as the clocks there show it
  kFineMoment,  // those two in nanoseconds, for a string that has over six digits after the point
  kFineClock,
  kWrittenMoment,  // a kMoment that LooksLikeWrittenValue, and is no kFineMoment
  kTime,           // a string that spells a time of day
  kNumber,         // any number, as float64
};

inline const std::vector<JsonAs> kJsonNumbers = {JsonAs::kInteger, JsonAs::kBigInteger,
                                                 JsonAs::kReal};

inline const std::vector<JsonAs> kEveryJsonKind = {JsonAs::kInteger, JsonAs::kBigInteger,
                                                   JsonAs::kReal,    JsonAs::kBool,
                                                   JsonAs::kText,    JsonAs::kNested};

// The product of two such integers still fits a decimal256.
inline constexpr int kBigIntegerDigits = 37;

bool IsJsonNumber(std::string_view value);

// Of a number. `integer` is set for kInteger.
JsonAs KindOfNumber(std::string_view number, int64_t& integer);

// Whether it is JSON that stands for its value, as opposed to its text.
bool IsJsonValue(const Operand& operand);

// The kinds that compare with a value of `type`, which may itself be JSON.
std::vector<JsonAs> KindsComparableWith(const arrow::DataType& type);

Operand JsonOfKind(const Operand& json, JsonAs kind);

// The JSON strings that LooksLikeWrittenValue. Any other value is null.
Operand WrittenValues(const Operand& json);

// Gives a NULL operand where it does not apply to the types that it is given.
using TypedBody = std::function<Result<Operand>(const std::vector<Operand>&)>;

// `body` of `args`, in which each JSON operand is read as whichever of `kinds` it has in that row.
// If the results differ in type they are numbers, and are joined as JSON.
Result<Operand> ForEachKind(const std::vector<Operand>& args, const std::vector<JsonAs>& kinds,
                            const TypedBody& body);

}  // namespace pilum
