#include "ingest/csv_dialect.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "base/vector_type.h"
#include "ingest/text.h"
#include "ingest/vector_text.h"

namespace pilum {
namespace {

constexpr size_t kSampledRows = 64;
constexpr size_t kSampledBytes = size_t{2} << 20;
constexpr size_t kMaxCsvColumns = kMaxDimension + 1024;

struct SampledRow {
  size_t begin = 0;
  size_t end = 0;
  std::vector<std::string_view> cells;  // trimmed, without their quotes
  size_t width = 0;                     // up to the last cell that is not empty
};
using Sample = std::vector<SampledRow>;

// The end of the cell at `at`. Unlike the real parser this keeps brackets together, so that the
// commas of an unquoted vector do not pass for delimiters.
size_t EndOfCell(std::string_view text, size_t at, char delimiter) {
  const char first = text[at];
  bool quoted = false;
  int depth = 0;
  for (; at < text.size(); ++at) {
    const char c = text[at];
    if (first == '"' && c == '"') quoted = !quoted;
    if (first == '[' || first == '{') depth += (c == '[' || c == '{') - (c == ']' || c == '}');
    if (!quoted && (c == '\n' || c == '\r' || (c == delimiter && depth <= 0))) break;
  }
  return at;
}

// The first rows that are not blank. Arrow's parser cannot do this: it needs them equally long.
Sample SampleRows(std::string_view text, char delimiter) {
  Sample rows;
  for (size_t at = 0; at < text.size() && rows.size() < kSampledRows;) {
    SampledRow row{at};
    for (bool more = true; more;) {
      const size_t end = EndOfCell(text, at, delimiter);
      if (end == text.size()) return rows;
      std::string_view cell = Trim(text.substr(at, end - at));
      if (cell.size() > 1 && cell.front() == '"' && cell.back() == '"') {
        cell = Trim(cell.substr(1, cell.size() - 2));
      }
      if (row.cells.size() <= kMaxCsvColumns) row.cells.push_back(cell);
      if (!cell.empty()) row.width = row.cells.size();
      more = text[end] == delimiter;
      at = more ? end + 1 : NextLine(text, end);
    }
    row.end = at;
    if (row.width > 0) rows.push_back(std::move(row));
  }
  return rows;
}

struct CellCount {
  size_t cells = 1;
  size_t rows = 0;  // that have so many
};

CellCount CommonestCellCount(const Sample& rows) {
  std::map<size_t, size_t> counts;
  CellCount best;
  for (const SampledRow& row : rows) {
    const size_t cells = row.cells.size();
    if (cells > 1 && ++counts[cells] >= best.rows) best = {cells, counts[cells]};
  }
  return best;
}

bool IsNumberOrVector(std::string_view cell) {
  return ParseDouble(cell, '.') || ParseDouble(cell, ',') || VectorTextDepth(cell) > 0;
}

// The one that cuts the most rows alike. The comma loses a tie: it may be a decimal mark.
char ChooseDelimiter(std::string_view text) {
  char best = '\t';
  size_t best_rows = 0;
  for (const char delimiter : {'\t', ';', '|', ','}) {
    const size_t rows = CommonestCellCount(SampleRows(text, delimiter)).rows;
    if (rows <= best_rows) continue;
    best = delimiter;
    best_rows = rows;
  }
  const Sample words = SampleRows(text, ' ');
  if (CommonestCellCount(words).rows <= best_rows) return best;
  const auto& cells = words.back().cells;
  const auto numbers = std::count_if(cells.begin(), cells.end(), [](std::string_view cell) {
    return cell.empty() || ParseDouble(cell, '.');
  });
  return static_cast<size_t>(numbers) * 2 > cells.size() ? ' ' : best;
}

// How many cells read 0, 1, 2 and so on, which is how pandas names the columns of an array.
size_t CountingCells(const SampledRow& row) {
  auto cell = std::find(row.cells.begin(), row.cells.end(), "0");
  size_t count = 0;
  while (cell != row.cells.end() && *cell++ == std::to_string(count)) ++count;
  return count;
}

// Nothing if the first of `rows` could be either a header or data.
std::optional<bool> LooksLikeHeader(std::span<const SampledRow> rows) {
  const auto& cells = rows[0].cells;
  const auto numbers =
      static_cast<size_t>(std::count_if(cells.begin(), cells.end(), IsNumberOrVector));
  if (numbers == 0) return true;
  size_t labels = 0;  // text above numbers
  bool fractions_below = false;
  for (size_t i = 0; i < cells.size(); ++i) {
    bool number_below = false;
    for (const SampledRow& row : rows.subspan(1)) {
      if (i >= row.cells.size() || !IsNumberOrVector(row.cells[i])) continue;
      number_below = true;
      fractions_below = fractions_below || !ParsePlainInteger(row.cells[i]);
    }
    const bool word = !cells[i].empty() && !IsNumberOrVector(cells[i]) && !IsNullWord(cells[i]);
    if (word && number_below) ++labels;
  }
  if (numbers < 2 || CountingCells(rows[0]) != numbers) return labels >= numbers;
  if (labels > 0 || cells[0].empty() || (fractions_below && numbers > 2)) return true;
  return std::nullopt;
}

// The header's place in `rows`, if there is one. It is the first row that fills every column in
// use; the rows above it are a title.
Result<std::optional<size_t>> FindHeader(const Sample& rows, size_t num_columns,
                                         const TextSource& source, const ImportOptions& options) {
  if (options.header == false) return std::nullopt;
  size_t width = 0;
  for (const SampledRow& row : rows) {
    if (row.cells.size() == num_columns) width = std::max(width, row.width);
  }
  size_t full = 0;
  while (!options.skip_rows &&
         (rows[full].cells.size() != num_columns || rows[full].width < width)) {
    ++full;
  }
  const auto is_header = LooksLikeHeader(std::span(rows).subspan(full));
  if (is_header == true) return full;
  // A header that leaves its last columns without a name.
  for (size_t i = 0; i < full; ++i) {
    if (rows[i].cells.size() == num_columns && rows[i].width > 1 &&
        LooksLikeHeader(std::span(rows).subspan(i)) == true) {
      return i;
    }
  }
  if (options.header == true) return full;
  if (is_header == false) return std::nullopt;
  return InvalidInput("line ", source.LineAt(rows[full].begin),
                      " counts up from 0, so it may be a ",
                      "header or data; set header to say which");
}

// With no header to mark its end, only a comment or a lone phrase can pass for a title.
size_t FirstDataRow(const Sample& rows, size_t num_columns) {
  const auto is_title = [&](const SampledRow& row) {
    if (row.cells.size() == num_columns) return false;
    return row.cells[0].starts_with('#') || (row.width == 1 && !IsNumberOrVector(row.cells[0]));
  };
  return static_cast<size_t>(std::find_if_not(rows.begin(), rows.end(), is_title) - rows.begin());
}

std::vector<std::string> HeaderNames(const SampledRow& row) {
  std::vector<std::string> names(row.cells.begin(), row.cells.end());
  if (names[0].starts_with("# ")) names[0].erase(0, 2);  // as numpy.savetxt writes it
  for (std::string& name : names) {
    for (size_t at = 0; (at = name.find("\"\"", at)) != std::string::npos;) name.erase(at++, 1);
  }
  return names;
}

bool HasSpacedDelimiters(std::string_view line, char delimiter) {
  return std::adjacent_find(line.begin(), line.end(),
                            [&](char a, char b) {
                              return a == delimiter && b != ' ' && b != '"';
                            }) == line.end() &&
         line.find(std::string{delimiter, ' '}) != std::string_view::npos;
}

Status SkipLines(TextSource& source, int64_t count) {
  for (bool more = true; count > 0 && more;) {
    size_t at = 0;
    for (; count > 0 && at < source.text().size(); --count) at = NextLine(source.text(), at);
    source.Consume(at);
    ARROW_ASSIGN_OR_RAISE(more, source.ReadMore());
  }
  return Status::OK();
}

}  // namespace

Result<CsvDialect> ReadCsvDialect(TextSource& source, const ImportOptions& options) {
  ARROW_RETURN_NOT_OK(SkipLines(source, options.skip_rows.value_or(0)));
  for (bool more = true; more && source.text().size() < kSampledBytes;) {
    ARROW_ASSIGN_OR_RAISE(more, source.ReadMore());
  }
  std::optional<char> delimiter = options.delimiter;
  const std::string_view first_line = source.text().substr(0, NextLine(source.text(), 0));
  if (Trim(first_line).size() <= 5 && SameIgnoringCase(first_line.substr(0, 4), "sep=")) {
    if (!delimiter && first_line.size() > 5) delimiter = first_line[4];  // as Excel writes it
    source.Consume(first_line.size());
  }
  CsvDialect dialect{delimiter ? *delimiter : ChooseDelimiter(source.text())};
  const Sample rows = SampleRows(source.text(), dialect.delimiter);
  if (rows.empty()) return InvalidInput("the file has no rows, or a quote that is never closed");
  const size_t columns = options.skip_rows ? rows[0].cells.size() : CommonestCellCount(rows).cells;
  if (columns > kMaxCsvColumns) {
    return InvalidInput("the file has more than ", kMaxCsvColumns, " columns, which is the limit");
  }
  dialect.num_columns = static_cast<int>(columns);
  ARROW_ASSIGN_OR_RAISE(const auto header, FindHeader(rows, columns, source, options));
  if (header) {
    const SampledRow& row = rows[*header];
    dialect.header = HeaderNames(row);
    dialect.spaced = HasSpacedDelimiters(source.text().substr(row.begin, row.end - row.begin),
                                         dialect.delimiter);
  }
  source.Consume(header ? rows[*header].end : rows[FirstDataRow(rows, columns)].begin);
  return dialect;
}

}  // namespace pilum
