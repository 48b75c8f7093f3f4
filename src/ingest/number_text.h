// Numbers as people write them, with either decimal mark and with thousands marks.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace pilum {

// The number in the form that Arrow parses, such as -1250.25 for "-1.250,25" with `decimal` ','.
// Thousands may be marked by the other mark, a space or an apostrophe. Nothing if it is no number.
std::optional<std::string> PlainNumber(std::string_view text, char decimal);

// Whether the one mark in a number could be either kind, as that of 1.234 or 12,500 could.
bool HasAmbiguousMark(std::string_view number);

// Digits that a number would not print back: 007, +49, 0704.0001, or more than int64 holds.
bool IsDigitCode(std::string_view text);

// What a spreadsheet shows for a formula that failed, such as #DIV/0!.
bool IsSpreadsheetError(std::string_view text);

}  // namespace pilum
