#include "ingest/csv_profile.h"

#include <algorithm>

#include "ingest/text.h"
#include "ingest/vector_text.h"

namespace pilum {
namespace {

constexpr int64_t kLargestExactInteger = int64_t{1} << 53;

std::string_view WithoutSign(std::string_view text) {
  return text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
}

bool AllDigits(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), IsDecimalDigit);
}

bool MayHaveThousandsMark(std::string_view number) {
  number = WithoutSign(number);
  if (number.size() < 5 || number.size() > 7 || number[0] == '0') return false;
  return AllDigits(number.substr(0, number.size() - 4)) &&
         AllDigits(number.substr(number.size() - 3));
}

bool IsGroupedWithDecimalComma(std::string_view number) {
  const size_t comma = number.find(',');
  if (comma == std::string_view::npos || !AllDigits(number.substr(comma + 1))) return false;
  std::string_view whole = WithoutSign(number.substr(0, comma));
  while (whole.size() > 4 && whole[whole.size() - 4] == '.' &&
         AllDigits(whole.substr(whole.size() - 3))) {
    whole.remove_suffix(4);
  }
  return whole.size() <= 3 && AllDigits(whole) && whole[0] != '0';
}

void AddInteger(int64_t value, ColumnProfile& profile) {
  ++profile.integers;
  if (value > kLargestExactInteger || value < -kLargestExactInteger)
    profile.has_huge_integer = true;
}

// Returns the counter of a number with a decimal mark, for the caller to fill in.
MarkedNumbers* AddCell(std::string_view cell, ColumnProfile& profile) {
  if (const auto integer = ParsePlainInteger(cell)) {
    AddInteger(*integer, profile);
  } else if (cell == "-0") {
    ++profile.floats;
  } else if (AllDigits(WithoutSign(cell))) {
    ++profile.codes;
  } else if (ParseDouble(cell, '.')) {
    if (cell.find('.') != std::string_view::npos) return &profile.points;
    ++profile.floats;
  } else if (ParseDouble(cell, ',')) {
    return &profile.commas;
  } else if (const int depth = VectorTextDepth(cell)) {
    ++(depth == 1 ? profile.vectors : profile.vector_lists);
    profile.vectors_have_floats = profile.vectors_have_floats || HasFloatText(cell);
  } else if (SameIgnoringCase(cell, "true") || SameIgnoringCase(cell, "false")) {
    ++profile.booleans;
  } else {
    if (ParseDouble(cell.substr(0, cell.find_first_of(" ,;")), '.')) ++profile.bare_vectors;
    if (IsGroupedWithDecimalComma(cell)) ++profile.grouped_commas;
  }
  return nullptr;
}

}  // namespace

Result<std::vector<ColumnProfile>> ProfileColumns(CsvBlocks& blocks) {
  std::vector<ColumnProfile> profiles(static_cast<size_t>(blocks.dialect().num_columns));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const bool more, blocks.Next());
    if (!more) return profiles;
    if (blocks.num_rows() > 0) {
      const std::string last = ToLower(Trim(blocks.cell(blocks.num_rows() - 1, 0)));
      profiles[0].ends_with_total = last == "total" || last == "grand total" || last == "sum";
    }
    for (size_t row = 0; row < blocks.num_rows(); ++row) {
      for (int column = 0; column < blocks.dialect().num_columns; ++column) {
        ColumnProfile& profile = profiles[static_cast<size_t>(column)];
        const std::string_view cell = Trim(blocks.cell(row, column));
        if (cell.empty()) continue;
        profile.blank = false;
        if (IsNullWord(cell)) continue;
        ++profile.filled;
        MarkedNumbers* marked = AddCell(cell, profile);
        if (marked == nullptr) continue;
        ++marked->count;
        marked->certain = marked->certain || !MayHaveThousandsMark(cell);
      }
    }
  }
}

}  // namespace pilum
