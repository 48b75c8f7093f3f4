#include "ingest/csv_types.h"

#include <arrow/type.h>

#include <algorithm>

namespace pilum {
namespace {

// Other cells are faults in a column, not a sign that it is text, up to one in so many.
constexpr int64_t kCellsPerFault = 3;
// Integers also serve as labels, among which a word such as "other" is no fault unless it is rare.
constexpr int64_t kIntegersPerWord = 10;

}  // namespace

CsvTypes::CsvTypes(const FileProfile& file, char delimiter, const ImportOptions& options)
    : file_(file), delimiter_(delimiter), options_(options) {
  for (const ColumnProfile& column : file.columns) {
    const bool numeric = column.numbers() + column.commas.grouped == column.filled;
    has_decimal_points_ |= column.points.certain > 0 && column.numbers() * 2 > column.filled;
    has_decimal_commas_ |=
        (numeric && column.commas.certain > 0) || column.vectors_have_decimal_commas;
  }
}

CellSpelling CsvTypes::SpellingOf(std::span<const int> cells) const {
  MarkedNumbers points;
  MarkedNumbers commas;
  for (const int cell : cells) {
    const ColumnProfile& column = file_.columns[static_cast<size_t>(cell)];
    for (auto [sum, part] : {std::pair(&points, &column.points), {&commas, &column.commas}}) {
      *sum = {sum->certain + part->certain, sum->ambiguous + part->ambiguous,
              sum->grouped + part->grouped};
    }
  }
  CellSpelling spelling;
  const auto signs = [](const MarkedNumbers& marked) {
    return std::pair(marked.certain, marked.grouped);
  };
  if (options_.decimal) {
    spelling.decimal = *options_.decimal;
  } else if (signs(points) != signs(commas)) {
    spelling.decimal = signs(points) > signs(commas) ? '.' : ',';
  } else if (has_decimal_points_ == has_decimal_commas_) {
    // Semicolons go with decimal commas.
    spelling.doubtful_mark = commas.ambiguous > 0 || (delimiter_ == ';' && !has_decimal_points_);
  } else if (has_decimal_commas_) {
    spelling = {.decimal = ',', .doubtful_mark = points.ambiguous > 0};
  } else {
    spelling.doubtful_mark = commas.ambiguous > 0 && delimiter_ == ';';
  }

  spelling.dates = file_.columns[static_cast<size_t>(cells[0])].dates.Spelling(options_.date_order);
  return spelling;
}

TypePtr CsvTypes::TypeOf(int cell, const CellSpelling& spelling) const {
  const ColumnProfile& column = file_.columns[static_cast<size_t>(cell)];
  const auto are_few = [&](int64_t faults, int64_t per) { return faults * per <= column.filled; };
  if (column.filled == 0) return arrow::null();
  if (column.booleans == column.filled) return arrow::boolean();
  if (are_few(column.filled - column.dates.count(), kCellsPerFault)) return column.dates.type();
  if (column.numbers() == 0 || column.codes > 0) return arrow::utf8();

  const MarkedNumbers& own = spelling.decimal == '.' ? column.points : column.commas;
  const bool whole = column.floats + own.certain + own.ambiguous == 0;
  const int64_t others = column.filled - column.numbers() - own.grouped;
  if (!whole && column.has_huge_integer) return arrow::utf8();
  // Beside decimal points, "1,2" is more likely a list.
  const bool lists =
      column.commas.certain > 0 && column.points.certain == 0 &&
      (options_.decimal == '.' || (delimiter_ == ',' && has_decimal_points_ && !options_.decimal));
  if (lists) return arrow::utf8();
  const int64_t wordless = column.errors + column.symbols;
  const bool numeric = others == column.errors ||
                       (are_few(others, kCellsPerFault) && (!whole || others == wordless)) ||
                       (are_few(others, kIntegersPerWord) && others == wordless + column.digitless);
  if (!numeric) return arrow::utf8();
  return whole ? arrow::int64() : arrow::float64();
}

}  // namespace pilum
