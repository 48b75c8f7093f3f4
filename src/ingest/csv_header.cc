#include "ingest/csv_header.h"

#include <optional>
#include <string>

#include "ingest/csv_names.h"
#include "ingest/text.h"

namespace pilum {
namespace {

// A row of data may have a stray word or two among its numbers, but not this many.
constexpr size_t kLabelsOfSureHeader = 3;

// What speaks for a row being the header, and what against.
struct HeaderSigns {
  size_t filled = 0;
  size_t typed = 0;            // numbers, dates, vectors and the like
  size_t labels = 0;           // words above a column of those
  size_t above_fractions = 0;  // integers above numbers that are none
  bool known_name = false;
  bool names_all = true;  // no cell is blank above a column in use, except pandas' index
  // Its numbers count up from this, as those by which pandas names the columns of an array.
  std::optional<int64_t> counts_from;
  bool is_data = false;  // beyond doubt

  bool may_be_header() const { return !is_data && labels > 0 && (typed == 0 || counts_from); }
  bool is_sure_header() const {
    return may_be_header() && (known_name || counts_from || labels >= kLabelsOfSureHeader);
  }
};

class HeaderFinder {
 public:
  HeaderFinder(std::span<const SampledRow> rows, size_t num_columns, const TextSource& source,
               const ImportOptions& options)
      : rows_(rows), num_columns_(num_columns), source_(source), options_(options) {
    // Only the rows down to the first of data matter.
    for (size_t row = 0; row < rows.size(); ++row) {
      signs_.push_back(row > 0 && signs_.back().is_data ? HeaderSigns{.is_data = true}
                                                        : SignsOf(row));
    }
  }

  Result<TableTop> Find() const {
    size_t first = 0;
    while (!Fits(first)) ++first;
    if (options_.header != false) {
      if (HasRowNamesOfR(first)) return TableTop{0, true};
      const size_t header = SureHeader(first).value_or(first);
      ARROW_ASSIGN_OR_RAISE(const bool is_header, IsHeader(header));
      if (is_header) {
        ARROW_RETURN_NOT_OK(CheckAroundHeader(header));
        return TableTop{header, true};
      }
    }
    for (size_t row = 0; row < first; ++row) {
      if (!IsTitleAboveData(row, first)) return MayBeTitle(row, first);
    }
    return TableTop{first, false};
  }

 private:
  bool Fits(size_t row) const { return rows_[row].cells.size() == num_columns_; }
  int64_t Line(size_t row) const { return source_.LineAt(rows_[row].begin); }

  // What most of a column's cells below `row` are: words, or else the widest of their kinds.
  CellKind KindBelow(size_t row, size_t column) const {
    CellKind widest = CellKind::kBlank;
    int lead = 0;
    for (const SampledRow& below : rows_.subspan(row + 1)) {
      if (below.cells.size() != num_columns_ || below.kinds[column] == CellKind::kBlank) continue;
      lead += IsTyped(below.kinds[column]) ? 1 : -1;
      widest = std::max(widest, below.kinds[column]);
    }
    return lead > 0 ? widest : std::min(widest, CellKind::kWord);
  }

  HeaderSigns SignsOf(size_t index) const {
    const SampledRow& row = rows_[index];
    HeaderSigns signs;
    for (size_t i = 0; i < row.cells.size(); ++i) {
      const CellKind kind = row.kinds[i];
      const CellKind below = Fits(index) ? KindBelow(index, i) : CellKind::kBlank;
      const std::string_view text = Trim(row.cells[i].text);
      if (kind == CellKind::kBlank) {
        signs.names_all &= i == 0 || below == CellKind::kBlank;
        continue;
      }
      ++signs.filled;
      if (kind == CellKind::kWord) {
        signs.known_name = signs.known_name || IsKnownName(text, options_);
        signs.labels += IsTyped(below) ? 1 : 0;
        continue;
      }
      if (signs.typed == 0 && IsAmong(text, "0 1")) signs.counts_from = text[0] - '0';
      if (signs.counts_from && text != std::to_string(*signs.counts_from + signs.typed))
        signs.counts_from.reset();
      ++signs.typed;
      signs.labels += kind == CellKind::kInteger && below == CellKind::kVector ? 1 : 0;
      signs.above_fractions += kind == CellKind::kInteger && below == CellKind::kValue ? 1 : 0;
    }
    if (signs.typed < 2) signs.counts_from.reset();
    const bool has_values =
        Fits(index) && row.Has(CellKind::kValue) && signs.typed > std::max<size_t>(signs.labels, 1);
    signs.is_data = row.Has(CellKind::kVector) || has_values;
    return signs;
  }

  // R leaves the column of its row names out of the header, and puts all names in quotes.
  bool HasRowNamesOfR(size_t first) const {
    const auto& names = rows_[0].cells;
    return first == 1 && names.size() + 1 == num_columns_ && names.size() > 1 &&
           rows_[1].cells[0].quoted &&
           std::all_of(names.begin(), names.end(), [](const RawCell& cell) { return cell.quoted; });
  }

  // The fullest of the rows above the data that is a header by its own signs.
  std::optional<size_t> SureHeader(size_t first) const {
    const auto rank = [&](size_t row) {
      return std::pair(signs_[row].known_name, signs_[row].filled);
    };
    std::optional<size_t> best;
    for (size_t row = first; row < (options_.skip_rows ? first + 1 : rows_.size()); ++row) {
      if (signs_[row].is_sure_header() && (!best || rank(row) > rank(*best))) best = row;
    }
    return best;
  }

  Result<bool> IsHeader(size_t row) const {
    const HeaderSigns& signs = signs_[row];
    const bool lone_phrase = signs.filled == 1 && signs.typed == 0 && num_columns_ > 1;
    if (lone_phrase && !signs.known_name && !options_.skip_rows) {
      return InvalidInput("line ", Line(row), " has only one cell filled, so it may be a title or ",
                          "part of the table; set skip_rows to ", Line(row), " or ", Line(row) - 1,
                          " to say which");
    }
    if (options_.header == true || signs.is_sure_header()) return true;
    if (signs.is_data) return false;
    if (signs.typed == 0) {
      if ((signs.known_name || signs.labels > 0) && signs.names_all) return true;
      if (!options_.column_names.empty() && signs.labels == 0 && !signs.known_name) return false;
      return HeaderOrData(row, "holds only text");
    }
    const bool all_above_fractions = signs.above_fractions == signs.typed;
    if (signs.counts_from == 0) {
      const bool has_index = rows_[row].kinds[0] == CellKind::kBlank;
      if (has_index || signs.known_name || (signs.typed > 2 && signs.above_fractions > 0))
        return true;
      return HeaderOrData(row, "counts up from 0");
    }
    if (signs.counts_from && signs.typed > 2 && all_above_fractions)
      return HeaderOrData(row, "counts up from 1");
    if (signs.labels > 0 || (signs.known_name && all_above_fractions)) {
      return HeaderOrData(row, "has both names and numbers");
    }
    return false;
  }

  Status HeaderOrData(size_t row, std::string_view sign) const {
    return InvalidInput("line ", Line(row), " ", sign,
                        ", so it may be a header or data; set header to say which");
  }

  Status MayBeTitle(size_t row, size_t top) const {
    const size_t cells = rows_[row].cells.size();
    return InvalidInput("line ", Line(row), " has ", cells, cells == 1 ? " cell" : " cells", ", ",
                        Fits(row) ? "as" : "but", " the table has ", num_columns_,
                        " columns; if the ", "lines above line ", Line(top),
                        " are a title, set skip_rows to ", Line(top) - 1,
                        ", or else mend them or set delimiter or quoting");
  }

  bool IsTitleAboveHeader(size_t row, size_t header) const {
    const HeaderSigns& signs = signs_[row];
    const HeaderSigns& names = signs_[header];
    if (signs.is_data || NextLine(source_.text(), rows_[row].begin) < rows_[row].end) return false;
    if (!names.may_be_header() && !names.known_name) return IsTitleAboveData(row, header);
    if (!Fits(row)) return true;
    // A spreadsheet pads a title to the table's width.
    const bool unlike_names = names.known_name && !signs.known_name;
    if (signs.typed == 0) return signs.filled < names.filled || unlike_names;
    return signs.typed == 1 && signs.filled < names.filled &&
           rows_[row].kinds[0] == CellKind::kWord;
  }

  Status CheckAroundHeader(size_t header) const {
    for (size_t row = 0; row < header; ++row) {
      if (!IsTitleAboveHeader(row, header)) return MayBeTitle(row, header);
    }
    // A title can have as many cells as the rows do, but is then spaced as a sentence is.
    if (!signs_[header].known_name && !options_.header && rows_[header].IsSpaced() &&
        !rows_.back().IsSpaced()) {
      return InvalidInput("line ", Line(header), " may be a title or the header; set skip_rows to ",
                          Line(header), " if it is a title, or else set header");
    }
    const size_t next = header + 1;
    if (next < rows_.size() && signs_[next].may_be_header() && signs_[next].typed == 0 &&
        options_.text_columns.empty() && HasOnlyWordOfColumn(next)) {
      return InvalidInput("line ", Line(next), " has words above numbers, as a header or a row of ",
                          "units has; list it in skip_lines, set skip_rows to ", Line(next) - 1,
                          " if it is the header, or list its columns in text_columns");
    }
    return Status::OK();
  }

  bool HasOnlyWordOfColumn(size_t row) const {
    const auto below = rows_.subspan(row + 1);
    for (size_t i = 0; i < num_columns_; ++i) {
      const auto has_word = [&](const SampledRow& any) {
        return any.cells.size() == num_columns_ && any.kinds[i] == CellKind::kWord;
      };
      if (has_word(rows_[row]) && IsTyped(KindBelow(row, i)) &&
          std::none_of(below.begin(), below.end(), has_word)) {
        return true;
      }
    }
    return false;
  }

  // With no header to mark its end, a title is a comment, or text that a blank line sets apart, or
  // a phrase that is unlike the first cell of any row.
  bool IsTitleAboveData(size_t row, size_t first) const {
    const SampledRow& title = rows_[row];
    if (title.cells[0].text.starts_with('#')) return true;
    if (signs_[row].is_data || title.kinds[0] != CellKind::kWord) return false;
    if (rows_[first - 1].end < rows_[first].begin) return true;
    const auto has_space = [](const SampledRow& any) {
      return Trim(any.cells[0].text).find(' ') != std::string_view::npos;
    };
    return title.cells.size() == 1 &&
           (IsTyped(rows_[first].kinds[0]) ||
            (has_space(title) && std::none_of(rows_.begin() + first, rows_.end(), has_space)));
  }

  const std::span<const SampledRow> rows_;
  const size_t num_columns_;
  const TextSource& source_;
  const ImportOptions& options_;
  std::vector<HeaderSigns> signs_;  // of each row
};

}  // namespace

bool SampledRow::IsSpaced() const {
  const auto spaced = [](const RawCell& cell) {
    return !cell.quoted && cell.text.starts_with(' ');
  };
  return std::any_of(cells.begin() + 1, cells.end(), spaced) &&
         std::all_of(cells.begin() + 1, cells.end(), [&](const RawCell& cell) {
           return cell.quoted || cell.text.empty() || spaced(cell);
         });
}

Result<TableTop> FindTableTop(std::span<const SampledRow> rows, size_t num_columns,
                              const TextSource& source, const ImportOptions& options) {
  return HeaderFinder(rows, num_columns, source, options).Find();
}

}  // namespace pilum
