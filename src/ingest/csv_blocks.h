// The cells of a CSV or TSV file, a block of rows at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "ingest/csv_dialect.h"
#include "ingest/csv_quoting.h"

namespace arrow::csv {
class BlockParser;
}  // namespace arrow::csv

namespace pilum {

// Cells of PostgreSQL's keep their escapes. Rows in which every cell is blank are left out.
class CsvBlocks {
 public:
  static Result<std::shared_ptr<CsvBlocks>> Open(const InputFile& file,
                                                 const ImportOptions& options);
  CsvBlocks(TextSource source, CsvDialect dialect)
      : source_(std::move(source)), dialect_(std::move(dialect)) {}

  const CsvDialect& dialect() const { return dialect_; }

  // Moves to the next block; false at the end of the file, or at the line that ends PostgreSQL's
  // rows. `check`, if not null, sees the text first.
  Result<bool> Next(QuotingCheck* check = nullptr);

  // At the end: refuses text after the line that ends PostgreSQL's rows.
  Status CheckNothingFollows();

  size_t num_rows() const { return rows_.size(); }
  std::string_view cell(size_t row, int column) const { return cells_[Index(rows_[row], column)]; }

  // The line on which a row starts. It parses the block again, so it is only for messages.
  int64_t LineOf(size_t row) const;

 private:
  size_t Index(int32_t parsed_row, int column) const {
    return static_cast<size_t>(int64_t{parsed_row} * dialect_.num_columns + column);
  }
  // Parses up to `max_rows` whole rows, and sets `size` to the bytes that they take.
  Result<std::shared_ptr<arrow::csv::BlockParser>> Parse(int32_t max_rows, uint32_t& size) const;
  Status CollectCells();
  std::string_view TextOfRows() const;

  TextSource source_;
  CsvDialect dialect_;
  std::shared_ptr<arrow::csv::BlockParser> parser_;  // owns the cells
  uint32_t block_size_ = 0;
  std::vector<std::string_view> cells_;
  std::vector<int32_t> rows_;  // the parsed rows that are not blank
};

}  // namespace pilum
