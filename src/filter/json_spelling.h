// Writes values as JSON text.
#pragma once

#include <string>
#include <string_view>

#include "filter/operand.h"

namespace pilum {

// The shortest digits that read back the same, with a point or an exponent.
std::string FloatText(double value, bool single = false);

// Of a JSON number. One beyond the range of a double is infinite.
double JsonReal(std::string_view number);

// Appends `value` without white space, and with one spelling for each string and number.
void AppendCompactJson(std::string_view value, std::string& out);

// As a loose JSON value. A struct's null fields are left out, and NaN is null.
Operand AsJson(const Operand& operand);

}  // namespace pilum
