// Makes sure that the quotes and backslashes of a CSV file mean what they are taken to mean.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/csv_rows.h"
#include "ingest/text_source.h"

namespace pilum {

// PostgreSQL's cell for null, and its line after the last row.
inline constexpr std::string_view kPostgresNull = "\\N";
inline constexpr std::string_view kEndOfCopy = "\\.";

// Whether the text has tabs, a cell \N, and no backslash or quote that PostgreSQL would not write.
bool IsPostgresText(std::string_view text);

// The value of a cell of PostgreSQL's; false if it has an escape that PostgreSQL does not write.
bool UnescapePostgres(std::string_view cell, std::string& value);

// Arrow's parser takes any quote as it comes, so a file that uses quotes as text would lose them,
// or whole rows. This sees every row first, and refuses a file that could be read in two ways.
class QuotingCheck {
 public:
  // `stated`: the user chose the quoting, so only what breaks it is refused.
  QuotingCheck(const CsvSyntax& syntax, size_t num_columns, bool stated)
      : syntax_(syntax), stated_(stated), columns_(num_columns) {}

  // Checks the whole rows at the start of source.text().
  Status Check(const TextSource& source);
  Status Finish() const;

  // Set if the file turns out to be PostgreSQL's, with its first null beyond the sample.
  bool is_postgres() const {
    return has_null_mark_ && syntax_.delimiter == '\t' && !rules_out_postgres();
  }

 private:
  struct ColumnQuotes {
    bool bare_text = false;
    bool needless = false;  // a plain phrase is in quotes
  };

  bool rules_out_postgres() const { return quotes_needed_ || has_other_backslash_; }
  Status CheckRow(const RawRow& row, const TextSource& source);
  bool IsAlsoSeveralRows(const RawRow& row, std::string_view text) const;

  CsvSyntax syntax_;
  bool stated_;
  std::vector<ColumnQuotes> columns_;
  bool quotes_needed_ = false;  // a quoted cell holds a delimiter, a quote or a line break
  bool has_stray_quote_ = false;
  int64_t quoted_line_ = 0;
  int64_t escape_line_ = 0;
  bool has_null_mark_ = false;
  bool has_other_backslash_ = false;
};

}  // namespace pilum
