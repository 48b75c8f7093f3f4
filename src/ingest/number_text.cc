#include "ingest/number_text.h"

#include <algorithm>

#include "ingest/text.h"

namespace pilum {
namespace {

std::string_view WithoutSign(std::string_view text) {
  if (text.starts_with(kTypesetMinus)) return text.substr(kTypesetMinus.size());
  return text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
}

// The digits of a whole number whose thousands are marked; empty if it is not one.
std::string WithoutThousandsMarks(std::string_view whole, char decimal) {
  const size_t lead = whole.find_first_not_of("0123456789");
  if (lead == 0 || lead > 3 || whole[0] == '0') return "";
  const std::string_view other_mark = decimal == '.' ? "," : ".";
  // The last three are the no-break space, the narrow one, and the typeset apostrophe.
  for (const std::string_view mark : std::initializer_list<std::string_view>{
           other_mark, " ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x99"}) {
    std::string digits(whole.substr(0, lead));
    std::string_view rest = whole.substr(lead);
    while (rest.starts_with(mark) && rest.size() >= mark.size() + 3 &&
           AllDigits(rest.substr(mark.size(), 3))) {
      digits += rest.substr(mark.size(), 3);
      rest.remove_prefix(mark.size() + 3);
    }
    if (rest.empty()) return digits;
  }
  return "";
}

}  // namespace

std::optional<std::string> PlainNumber(std::string_view text, char decimal) {
  const std::string_view magnitude = WithoutSign(text);
  std::string plain = magnitude.size() < text.size() && text[0] != '+' ? "-" : "";
  if (ParseDouble(text, decimal)) {
    plain += magnitude;
    std::replace(plain.begin(), plain.end(), ',', '.');
    return plain;
  }
  const size_t mark = std::min(magnitude.find(decimal), magnitude.size());
  const std::string whole = WithoutThousandsMarks(magnitude.substr(0, mark), decimal);
  if (whole.empty()) return std::nullopt;
  if (mark == magnitude.size()) return plain + whole;
  if (!AllDigits(magnitude.substr(mark + 1))) return std::nullopt;
  return (plain + whole + '.').append(magnitude.substr(mark + 1));
}

bool HasAmbiguousMark(std::string_view number) {
  number = WithoutSign(number);
  if (number.size() < 5 || number.size() > 7 || number[0] == '0') return false;
  const size_t mark = number.size() - 4;
  return (number[mark] == '.' || number[mark] == ',') && AllDigits(number.substr(0, mark)) &&
         AllDigits(number.substr(mark + 1));
}

bool IsDigitCode(std::string_view text) {
  const std::string_view digits =
      text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
  if (digits.size() > 1 && digits[0] == '0' && IsDecimalDigit(digits[1])) {
    return ParseDouble(text, '.').has_value();
  }
  return AllDigits(digits) && text != "-0" && !ParsePlainInteger(text);
}

bool IsSpreadsheetError(std::string_view text) {
  if (!text.starts_with('#') || text.size() < 3) return false;
  return text.ends_with('!') || text.ends_with('?') || text.ends_with("##");
}

}  // namespace pilum
