#include "ingest/csv_quoting.h"

#include <algorithm>

#include "ingest/text.h"

namespace pilum {
namespace {

constexpr std::string_view kEscapeLetters = "bfnrtv\\";
constexpr std::string_view kEscaped = "\b\f\n\r\t\v\\";

bool Holds(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// No writer has a reason to put such a cell in quotes, unless it does so with all text.
bool IsPlainPhrase(std::string_view text) {
  return Trim(text) == text && text.find_first_of(",;|#'\\") == std::string::npos;
}

}  // namespace

bool UnescapePostgres(std::string_view cell, std::string& value) {
  value.clear();
  for (size_t at = 0; (at = cell.find('\\')) != std::string_view::npos;
       cell.remove_prefix(at + 2)) {
    const size_t which =
        at + 1 < cell.size() ? kEscapeLetters.find(cell[at + 1]) : std::string::npos;
    if (which == std::string::npos) return false;
    value.append(cell.substr(0, at)) += kEscaped[which];
  }
  value += cell;
  return true;
}

bool IsPostgresText(std::string_view text) {
  const std::string_view first_line = LineFrom(Trim(text), 0);
  if (!(Holds(first_line, "\t") || first_line.starts_with("COPY ")) ||
      !(Holds(text, kPostgresNull) || Holds(text, "\n\\.\n")))
    return false;
  RawRow row;
  std::string value;
  bool marked = false;
  size_t columns = 0;
  for (size_t at = 0; CutRow(text, at, {'\t', Quoting::kNone}, row); at = row.end) {
    if (row.cells[0].text == kEndOfCopy) return columns > 1;
    // Lines of other lengths show that quotes join lines.
    const bool blank = row.cells.size() == 1 && Trim(row.cells[0].text).empty();
    if (columns > 1 && row.cells.size() != columns && !blank) return false;
    if (!blank) columns = row.cells.size();
    for (const RawCell& cell : row.cells) {
      const bool is_null = cell.text == kPostgresNull;
      const bool csv_quotes =
          cell.text.starts_with('"') && cell.text.ends_with('"') &&
          (Holds(cell.text, "\"\"") ||
           KindOfCell(cell.text.substr(1, cell.text.size() - 2)) == CellKind::kVector);
      if (csv_quotes || (!is_null && !UnescapePostgres(cell.text, value))) return false;
      marked = marked || is_null;
    }
  }
  return marked && columns > 1;
}

// A quote at the start of a cell and another at the end of a later row's join the rows between.
bool QuotingCheck::IsAlsoSeveralRows(const RawRow& row, std::string_view text) const {
  RawRow line;
  for (size_t at = row.begin; at < row.end; at = line.end) {
    CutRow(text, at, {syntax_.delimiter, Quoting::kNone}, line);
    if (Trim(LineFrom(text, at)).empty()) continue;
    if (line.cells.size() != row.cells.size()) return false;
    size_t typed = 0;
    for (size_t i = 0; i < row.cells.size(); ++i) {
      const CellKind joined = KindOfCell(row.cells[i].text);
      if (IsTyped(joined) && KindOfCell(line.cells[i].text) == CellKind::kWord) return false;
      if (IsTyped(joined) && IsTyped(KindOfCell(line.cells[i].text))) {
        typed += joined == CellKind::kVector ? 2 : 1;
      }
    }
    // Writers of commas do quote their text, so there it takes a vector or two numbers to doubt.
    if (syntax_.delimiter == ',' && typed < 2) return false;
  }
  return true;
}

Status QuotingCheck::CheckRow(const RawRow& row, const TextSource& source) {
  const auto refuse = [&](std::string_view fault) {
    return InvalidInput("line ", source.LineAt(row.begin), " ", fault);
  };
  if (row.end - row.begin > kMaxRowBytes + 2) return RowTooLong(source.LineAt(row.begin));
  if (row.misquoted) {
    return refuse(
        "has text after a closing quote; set quoting to 'none' if quotes are plain text "
        "in this file, or to 'backslash' if they are written as \\\"");
  }
  if (stated_ || !syntax_.has_quotes()) return Status::OK();
  const std::string_view text = source.text();
  if (NextLine(text, row.begin) < row.end && row.cells.size() > 1 && IsAlsoSeveralRows(row, text)) {
    return refuse(
        "opens a quote that a later line closes, but each line is also a whole row; set "
        "quoting to 'none' to read them as rows, or to 'double' to read them as one");
  }
  std::string value;
  const std::string needs_quotes = {syntax_.delimiter, '"', '\n', '\r'};
  for (size_t i = 0; i < std::min(row.cells.size(), columns_.size()); ++i) {
    const std::string_view cell = row.cells[i].text;
    if (row.cells[i].quoted) {
      quotes_needed_ = quotes_needed_ || cell.find_first_of(needs_quotes) != std::string::npos;
      if (quotes_needed_ || cell.empty()) continue;
      columns_[i].needless = columns_[i].needless || IsPlainPhrase(cell);
      if (quoted_line_ == 0) quoted_line_ = source.LineAt(row.begin);
      continue;
    }
    if (const size_t quote = cell.find('"'); quote != std::string::npos) {
      if (cell[quote - 1] == '\\') {
        return refuse(
            "has \\\" outside quotes; set quoting to 'backslash' if that stands for a "
            "quote, or else to 'double' or 'none'");
      }
      if (Trim(cell.substr(0, quote)).empty() && syntax_.delimiter == ',') {
        return refuse(
            "has a space before an opening quote; remove it, or set quoting to 'double' "
            "to keep both as text");
      }
      has_stray_quote_ = true;
    }
    if (syntax_.delimiter == ',') continue;
    columns_[i].bare_text = columns_[i].bare_text || (!IsNullWord(cell) && !Trim(cell).empty());
    if (cell.find('\\') == std::string::npos) continue;
    has_null_mark_ = has_null_mark_ || cell == kPostgresNull;
    if (cell == kPostgresNull) continue;
    has_other_backslash_ = has_other_backslash_ || !UnescapePostgres(cell, value);
    if (escape_line_ == 0) escape_line_ = source.LineAt(row.begin);
  }
  return Status::OK();
}

Status QuotingCheck::Check(const TextSource& source) {
  const std::string_view text = source.text();
  if (syntax_.delimiter == ',' && text.find(syntax_.quote()) == std::string::npos)
    return Status::OK();
  RawRow row;
  for (size_t at = 0; CutRow(text, at, syntax_, row); at = row.end) {
    ARROW_RETURN_NOT_OK(CheckRow(row, source));
  }
  return Status::OK();
}

Status QuotingCheck::Finish() const {
  const auto mixed = [](const ColumnQuotes& column) { return column.needless && column.bare_text; };
  const bool quotes_may_be_text =
      has_stray_quote_ || std::any_of(columns_.begin(), columns_.end(), mixed);
  if (quoted_line_ > 0 && !quotes_needed_ && syntax_.delimiter != ',' && quotes_may_be_text) {
    return InvalidInput("line ", quoted_line_, " has a cell in quotes, but other text has none, ",
                        "so they may be part of it; set quoting to 'none' to keep them, or to ",
                        "'double' to take them off");
  }
  if (escape_line_ > 0 && !rules_out_postgres() && syntax_.delimiter == '\t') {
    return InvalidInput(
        "line ", escape_line_, " has a backslash that may be an escape, as in ",
        "PostgreSQL's \\n; set quoting to 'postgres' if it is, or else to 'double'");
  }
  return Status::OK();
}

}  // namespace pilum
