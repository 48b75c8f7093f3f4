#include "ingest/csv_header.h"

#include <optional>
#include <string>

#include "ingest/csv_names.h"
#include "ingest/text.h"

namespace pilum {
namespace {

// What speaks for a row being the header, and what against.
struct HeaderSigns {
  size_t filled = 0;
  size_t typed = 0;   // numbers, dates, vectors and the like
  size_t labels = 0;  // cells above a column of those that are none themselves
  bool known_name = false;
  bool counts = false;   // its numbers are 0, 1, 2 and so on, as pandas names an array's columns
  bool is_data = false;  // beyond doubt

  bool is_header() const { return !is_data && labels > 0 && (typed == 0 || counts); }
};

class HeaderFinder {
 public:
  HeaderFinder(std::span<const SampledRow> rows, size_t num_columns, const TextSource& source,
               const ImportOptions& options)
      : rows_(rows), num_columns_(num_columns), source_(source), options_(options) {
    for (size_t row = 0; row < rows.size(); ++row) signs_.push_back(SignsOf(row));
  }

  Result<TableTop> Find() const {
    size_t first = 0;
    while (!Fits(first)) ++first;
    if (options_.header != false) {
      const std::optional<size_t> labelled = LabelledHeader(first);
      ARROW_ASSIGN_OR_RAISE(const bool is_header, labelled ? true : FirstRowIsHeader(first));
      if (is_header) {
        ARROW_RETURN_NOT_OK(CheckAroundHeader(labelled.value_or(first)));
        return TableTop{labelled.value_or(first), true};
      }
    }
    // A row that is no title stays, and is refused by its line.
    size_t titles = 0;
    while (titles < first && IsTitleAboveData(titles, first)) ++titles;
    return TableTop{titles, false};
  }

 private:
  bool Fits(size_t row) const { return rows_[row].cells.size() == num_columns_; }
  int64_t Line(size_t row) const { return source_.LineAt(rows_[row].begin); }

  // The kind that most of the column's cells below `row` have, with integers among other values.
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
    HeaderSigns signs{.filled = row.Count([](CellKind kind) { return kind != CellKind::kBlank; }),
                      .typed = row.Count(IsTyped)};
    int64_t next = -1;
    signs.counts = signs.typed > 1;
    // Only the rows above the first one of data can be a header.
    if (!signs_.empty() && signs_.back().is_data) return {.typed = signs.typed, .is_data = true};
    for (size_t i = 0; i < row.cells.size(); ++i) {
      const CellKind kind = row.kinds[i];
      const std::string_view text = Trim(row.cells[i].text);
      if (IsTyped(kind)) {
        if (next < 0) next = text == "1" ? 1 : 0;
        signs.counts = signs.counts && text == std::to_string(next++);
      }
      signs.known_name =
          signs.known_name || (kind == CellKind::kWord && IsKnownName(text, options_));
      if (!Fits(index) || kind == CellKind::kBlank || kind >= CellKind::kValue) continue;
      const CellKind below = KindBelow(index, i);
      signs.labels +=
          (kind == CellKind::kWord ? IsTyped(below) : below == CellKind::kVector) ? 1 : 0;
    }
    const bool has_values = Fits(index) && row.Has(CellKind::kValue) && signs.typed > signs.labels;
    signs.is_data = row.Has(CellKind::kVector) || (has_values && signs.typed > 1);
    return signs;
  }

  // Of the rows above the data that have words over typed columns, the one most like a header.
  std::optional<size_t> LabelledHeader(size_t first) const {
    std::optional<size_t> best;
    const auto rank = [&](size_t row) {
      return std::pair(signs_[row].known_name, signs_[row].filled);
    };
    const size_t end = options_.skip_rows ? first + 1 : rows_.size();
    for (size_t row = first; row < end && !signs_[row].is_data; ++row) {
      if (!signs_[row].is_header()) {
        if (best && signs_[row].typed > 0 && signs_[row].labels == 0 && rank(*best).second > 1)
          break;
      } else if (!best || rank(row) > rank(*best)) {
        best = row;
      }
    }
    const bool lone_phrase = best && signs_[*best].filled == 1 && num_columns_ > 1;
    return lone_phrase ? std::nullopt : best;
  }

  // With no words above numbers to go by.
  Result<bool> FirstRowIsHeader(size_t row) const {
    const HeaderSigns& signs = signs_[row];
    if (signs.filled == 1 && signs.typed == 0 && num_columns_ > 1 && !options_.skip_rows &&
        !signs.known_name) {
      return InvalidInput("line ", Line(row), " has only one cell filled, so it may be a title or ",
                          "part of the table; set skip_rows to ", Line(row), " or ", Line(row) - 1,
                          " to say which");
    }
    if (options_.header == true) return true;
    if (signs.is_data) return false;
    if (signs.typed == 0) {
      if (signs.known_name && NamesEveryColumn(row)) return true;
      if (!options_.column_names.empty() && signs.labels == 0 && !signs.known_name) return false;
      if (signs.filled == 1 && signs.labels == 0 && options_.skip_rows && num_columns_ > 1)
        return false;
      return Doubt(row, "holds only text");
    }
    size_t above_fractions = 0;
    for (size_t i = 0; i < num_columns_; ++i) {
      const bool above = KindBelow(row, i) == CellKind::kValue;
      above_fractions += rows_[row].kinds[i] == CellKind::kInteger && above ? 1 : 0;
    }
    if (signs.counts) {
      const bool from_zero = std::any_of(rows_[row].cells.begin(), rows_[row].cells.end(),
                                         [](const RawCell& cell) { return cell.text == "0"; });
      const bool unnamed_index = rows_[row].kinds[0] == CellKind::kBlank;
      const bool unlike_rows = signs.typed > 2 && above_fractions > 0;
      if (from_zero && (unnamed_index || signs.known_name || unlike_rows)) return true;
      if (from_zero || (unlike_rows && above_fractions == signs.typed))
        return Doubt(row, "counts up");
    }
    const bool years = signs.known_name && above_fractions == signs.typed;
    if (signs.labels > 0 || years) return Doubt(row, "has both names and numbers");
    return false;
  }

  // pandas leaves its index, the first column, without a name.
  bool NamesEveryColumn(size_t row) const {
    for (size_t i = 1; i < num_columns_; ++i) {
      const CellKind below = KindBelow(row, i);
      const bool unnamed = rows_[row].kinds[i] == CellKind::kBlank;
      if (unnamed && below != CellKind::kBlank && signs_[row].labels == 0) return false;
    }
    return true;
  }

  Status Doubt(size_t row, std::string_view sign) const {
    return InvalidInput("line ", Line(row), " ", sign,
                        ", so it may be a header or data; set header ", "to say which");
  }

  Status CheckAroundHeader(size_t header) const {
    const HeaderSigns& names = signs_[header];
    for (size_t row = 0; row < header; ++row) {
      const HeaderSigns& signs = signs_[row];
      const std::string_view text = source_.text();
      const bool one_line = NextLine(text, rows_[row].begin) == rows_[row].end;
      const bool unlike_names = names.known_name && !signs.known_name;
      const bool unlike_rows =
          !Fits(row) ||
          (signs.typed == 0 ? signs.filled < names.filled || unlike_names
                            : unlike_names && signs.typed == 1 && !IsTyped(rows_[row].kinds[0]));
      if (one_line && !signs.is_data && unlike_rows) continue;
      return InvalidInput("line ", Line(row), " may be a title or part of the table, and line ",
                          Line(header), " its header; set skip_rows to ", Line(header) - 1,
                          " if so");
    }
    const size_t next = header + 1;
    // A title can have as many cells as the rows do, but is then spaced as a sentence is.
    if (!names.known_name && !options_.header && rows_[header].IsSpaced() &&
        !rows_.back().IsSpaced()) {
      return InvalidInput("line ", Line(header), " may be a title or the header; set skip_rows to ",
                          Line(header), " if it is a title, or else set header");
    }
    if (next < rows_.size() && signs_[next].is_header() && signs_[next].typed == 0 &&
        IsSecondHeader(next)) {
      return InvalidInput("line ", Line(next), " has words above numbers, as a header or a row of ",
                          "units has; list it in skip_lines, set skip_rows to ", Line(next) - 1,
                          " if it is the header, or list its columns in text_columns");
    }
    return Status::OK();
  }

  // Whether it has a word in a column that has none below, and is not meant to be text.
  bool IsSecondHeader(size_t row) const {
    if (!options_.text_columns.empty()) return false;
    for (size_t i = 0; i < num_columns_; ++i) {
      const auto has_word = [&](const SampledRow& below) {
        return below.cells.size() == num_columns_ && below.kinds[i] == CellKind::kWord;
      };
      const auto below = rows_.subspan(row + 1);
      if (has_word(rows_[row]) && IsTyped(KindBelow(row, i)) &&
          std::none_of(below.begin(), below.end(), has_word)) {
        return true;
      }
    }
    return false;
  }

  // With no header to mark its end, a title is a comment, or a phrase that cannot start a row.
  bool IsTitleAboveData(size_t row, size_t first) const {
    const SampledRow& title = rows_[row];
    if (title.cells[0].text.starts_with('#')) return true;
    if (signs_[row].is_data || title.kinds[0] != CellKind::kWord) return false;
    const bool set_apart = rows_[first - 1].end < rows_[first].begin;
    return set_apart || (title.cells.size() == 1 && IsTyped(rows_[first].kinds[0]));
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
