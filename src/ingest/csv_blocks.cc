#include "ingest/csv_blocks.h"

#include <arrow/csv/parser.h>

#include <algorithm>

#include "ingest/text.h"

namespace pilum {
namespace {

Status WrongCellCount(const arrow::csv::InvalidRow& row, int64_t line) {
  const bool loose_vector = row.actual_columns > row.expected_columns &&
                            row.text.find_first_of("[{") != std::string_view::npos;
  return InvalidInput(
      "line ", line, " has ", row.actual_columns, row.actual_columns == 1 ? " cell" : " cells",
      ", but the table has ", row.expected_columns, " columns: ", Quoted(row.text),
      loose_vector ? "; a vector that holds the delimiter must be in quotes"
                   : "; mend it, list it in skip_lines, or set delimiter or quoting");
}

}  // namespace

Result<std::shared_ptr<CsvBlocks>> CsvBlocks::Open(const InputFile& file,
                                                   const ImportOptions& options) {
  ARROW_ASSIGN_OR_RAISE(TextSource source, TextSource::Open(file, options));
  ARROW_ASSIGN_OR_RAISE(CsvDialect dialect, ReadCsvDialect(source, options));
  return std::make_shared<CsvBlocks>(std::move(source), std::move(dialect));
}

Result<std::shared_ptr<arrow::csv::BlockParser>> CsvBlocks::Parse(int32_t max_rows,
                                                                  uint32_t& size) const {
  Status refusal;
  auto options = arrow::csv::ParseOptions::Defaults();
  options.delimiter = dialect_.syntax.delimiter;
  options.quoting = dialect_.syntax.has_quotes();
  options.quote_char = dialect_.syntax.quote();
  options.escaping = dialect_.syntax.quoting == Quoting::kBackslash;
  options.double_quote = !options.escaping;
  options.newlines_in_values = true;
  options.invalid_row_handler = [&](const arrow::csv::InvalidRow& row) {
    const auto blank = [&](char c) { return IsBlank(c) || c == options.delimiter; };
    if (std::all_of(row.text.begin(), row.text.end(), blank)) {
      return arrow::csv::InvalidRowResult::Skip;
    }
    const auto position = static_cast<size_t>(row.text.data() - source_.text().data());
    refusal = WrongCellCount(row, source_.LineAt(position));
    return arrow::csv::InvalidRowResult::Error;
  };
  auto parser =
      std::make_shared<arrow::csv::BlockParser>(options, dialect_.num_columns, -1, max_rows);
  // ParseFinal is never used: it would take an unclosed quote and the rows after it for one cell.
  const Status parsed = parser->Parse(TextOfRows(), &size);
  ARROW_RETURN_NOT_OK(refusal);
  ARROW_RETURN_NOT_OK(parsed);
  return parser;
}

std::string_view CsvBlocks::TextOfRows() const {
  const std::string_view text = source_.text();
  if (dialect_.syntax.quoting != Quoting::kPostgres) return text;
  size_t end = 0;
  while (end < text.size() && LineFrom(text, end) != kEndOfCopy) end = NextLine(text, end);
  return text.substr(0, end);
}

Result<bool> CsvBlocks::Next(QuotingCheck* check) {
  source_.Consume(block_size_);
  block_size_ = 0;
  while (true) {
    if (!source_.text().empty()) {
      if (TextOfRows().empty()) return false;
      if (check != nullptr) ARROW_RETURN_NOT_OK(check->Check(source_));
      ARROW_ASSIGN_OR_RAISE(parser_, Parse(arrow::csv::kMaxParserNumRows, block_size_));
    }
    if (block_size_ > 0) break;
    if (source_.text().size() > kMaxRowBytes) return RowTooLong(source_.LineAt(0));
    ARROW_ASSIGN_OR_RAISE(const bool more, source_.ReadMore());
    if (more) continue;
    if (source_.text().empty()) return false;
    return InvalidInput("line ", source_.LineAt(0), " has a quote that is never closed; the file ",
                        "is truncated, or its quotes are plain text and quoting must be 'none'");
  }
  ARROW_RETURN_NOT_OK(CollectCells());
  return true;
}

Status CsvBlocks::CheckNothingFollows() {
  const int64_t line = source_.LineAt(0);
  source_.Consume(NextLine(source_.text(), 0));
  for (bool more = true; more;) {
    if (!Trim(source_.text()).empty()) {
      return InvalidInput("line ", line, " ends the rows, but more text follows; for a dump, set ",
                          "format to 'postgres'");
    }
    ARROW_ASSIGN_OR_RAISE(more, source_.NextBlock());
  }
  return Status::OK();
}

Status CsvBlocks::CollectCells() {
  cells_.resize(Index(parser_->num_rows(), 0));
  for (int column = 0; column < dialect_.num_columns; ++column) {
    int32_t row = 0;
    ARROW_RETURN_NOT_OK(
        parser_->VisitColumn(column, [&](const uint8_t* data, uint32_t size, auto... /*flags*/) {
          cells_[Index(row++, column)] = {reinterpret_cast<const char*>(data), size};
          return Status::OK();
        }));
  }
  rows_.clear();
  for (int32_t row = 0; row < parser_->num_rows(); ++row) {
    int column = 0;
    while (column < dialect_.num_columns && Trim(cells_[Index(row, column)]).empty()) ++column;
    if (column < dialect_.num_columns) rows_.push_back(row);
  }
  return Status::OK();
}

int64_t CsvBlocks::LineOf(size_t row) const {
  uint32_t size = 0;
  if (rows_[row] > 0 && !Parse(rows_[row], size).ok()) size = 0;
  const std::string_view text = source_.text();
  while (size < text.size() && (IsBlank(text[size]) || text[size] == dialect_.syntax.delimiter))
    ++size;
  return source_.LineAt(size);
}

}  // namespace pilum
