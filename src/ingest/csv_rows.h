// Cuts CSV text into rows of any length, which Arrow's parser cannot, and shows their quotes. This
// is for looking at a file; the values come from Arrow's parser.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/vector_type.h"
#include "pilum/import.h"

namespace pilum {

inline constexpr size_t kMaxCsvColumns = kMaxDimension + 1024;

struct CsvSyntax {
  char delimiter = ',';
  Quoting quoting = Quoting::kDouble;

  bool has_quotes() const { return quoting != Quoting::kNone && quoting != Quoting::kPostgres; }
  char quote() const { return quoting == Quoting::kSingle ? '\'' : '"'; }
};

struct RawCell {
  std::string_view text;  // inside any quotes, and else as written
  bool quoted = false;
};

struct RawRow {
  size_t begin = 0;
  size_t end = 0;              // after its line break
  std::vector<RawCell> cells;  // no more than one past the limit
  bool misquoted = false;      // a cell goes on after its closing quote
};

// Cuts the row that starts at `at`; false if `text` ends inside it.
bool CutRow(std::string_view text, size_t at, const CsvSyntax& syntax, RawRow& row);

enum class CellKind : uint8_t {
  kBlank,  // or a word such as NULL
  kWord,
  kInteger,
  kValue,  // any other number, a boolean or a date
  kVector,
};

CellKind KindOfCell(std::string_view cell);
inline bool IsTyped(CellKind kind) { return kind > CellKind::kWord; }

}  // namespace pilum
