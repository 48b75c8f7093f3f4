// Spells numbers, JSON text and operands as JSON.
#pragma once

#include <string>
#include <string_view>

#include "filter/operand.h"

namespace pilum {

// The shortest digits that read back the same, with a point or an exponent.
std::string FloatText(double value, bool single = false);

// The same, but an infinity is 1e999, which reads back as one.
std::string JsonFloatText(double value);

// Of a JSON number. One beyond the range of a double is infinite.
double JsonReal(std::string_view number);

// Appends `value` with one spelling for each string and number. It has no white space or, if
// `spaced`, that of JsonWriter.
void AppendRespelledJson(std::string_view value, std::string& out, bool spaced = false);

// As a loose JSON value. A struct's null fields are left out, and NaN is null.
Operand AsJson(const Operand& operand);

}  // namespace pilum
