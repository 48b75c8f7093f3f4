// CSV and TSV, in two passes: the first sees every cell, so that no late row can contradict a
// column's type, and the second converts.
#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "ingest/csv_plan.h"
#include "ingest/formats.h"
#include "ingest/list_rows.h"
#include "ingest/number_text.h"
#include "ingest/text.h"
#include "ingest/text_vectors.h"

namespace pilum {
namespace {

// Makes one column of one block.
class CellConverter {
 public:
  CellConverter(const CsvBlocks& block, const PlannedColumn& column)
      : block_(block),
        column_(column),
        spelling_(column.spelling),
        postgres_(block.dialect().syntax.quoting == Quoting::kPostgres) {}

  Result<ArrayPtr> Convert() {
    if (column_.type->id() == arrow::Type::NA) {
      return arrow::MakeArrayOfNull(column_.type, static_cast<int64_t>(block_.num_rows()));
    }
    return IsAnyList(*column_.type) ? Vectors() : Ordinary();
  }

 private:
  Status AtRow(size_t row, const Status& status) const {
    if (status.ok()) return status;
    return InvalidInput("line ", block_.LineOf(row), ", column '", column_.name,
                        "': ", status.message());
  }

  Status Unreadable(std::string_view cell) const {
    if (cell == "...") return InvalidInput("the row is a printout shortened with '...'");
    const bool number = IsAnyList(*column_.type) || arrow::is_floating(column_.type->id());
    return InvalidInput(
        Quoted(cell),
        number ? Concat(" is not a number with the decimal mark '", spelling_.decimal, "'")
               : Concat(" cannot be read as ", *column_.type),
        "; mend it, or list its line in skip_lines or its column in text_columns");
  }

  // Most numbers need no respelling. One that is malformed is refused by Arrow.
  bool IsSpelledPlainly(std::string_view cell) const {
    if (arrow::is_integer(column_.type->id())) return cell[0] != '0' && AllDigits(cell);
    const auto is_plain = [](char c) { return IsDecimalDigit(c) || c == '.' || c == '-'; };
    return spelling_.decimal == '.' && !spelling_.doubtful_mark &&
           std::all_of(cell.begin(), cell.end(), is_plain);
  }

  // Leaves the number in `respelled_`.
  Status RespellNumber(std::string_view cell) {
    if (spelling_.doubtful_mark && HasAmbiguousMark(cell)) {
      return InvalidInput(Quoted(cell),
                          " may have a decimal mark or a thousands mark; set decimal ",
                          "to '.' or ',', or list the column in text_columns");
    }
    std::optional<std::string> plain = PlainNumber(cell, spelling_.decimal);
    if (!plain) return Unreadable(cell);
    respelled_ = std::move(*plain);
    if (!arrow::is_integer(column_.type->id())) return Status::OK();
    if (cell.starts_with('0') && IsDigitCode(cell)) {
      return InvalidInput(
          Quoted(cell), " would lose its leading zero as ", *column_.type,
          "; such a column must be text, as text_columns makes it in a new dataset");
    }
    // pandas writes 2.0 in a column of integers that has a missing value.
    const size_t last = respelled_.find_last_not_of('0');
    if (last != std::string::npos && last > 0 && respelled_[last] == '.') respelled_.resize(last);
    return Status::OK();
  }

  Status AppendText(std::string_view cell, arrow::StringBuilder& builder) {
    if (block_.dialect().spaced && cell.starts_with(' ')) cell.remove_prefix(1);
    if (!postgres_) return cell.empty() ? builder.AppendNull() : builder.Append(cell);
    if (cell == kPostgresNull) return builder.AppendNull();
    if (UnescapePostgres(cell, respelled_)) return builder.Append(respelled_);
    return InvalidInput(Quoted(cell), " has an escape that PostgreSQL does not write; if ",
                        "backslashes are plain text, set quoting to 'none' or 'double'");
  }

  // Writes the cell as Arrow's own parsers want it.
  Status AppendValue(std::string_view cell, arrow::StringBuilder& builder) {
    const arrow::Type::type id = column_.type->id();
    if (cell.empty() || IsNullWord(cell)) return builder.AppendNull();
    if (arrow::is_numeric(id) || arrow::is_decimal(id)) {
      if (IsSpelledPlainly(cell)) return builder.Append(cell);
      ARROW_RETURN_NOT_OK(RespellNumber(cell));
    } else if (arrow::is_date(id) || id == arrow::Type::TIMESTAMP) {
      ARROW_ASSIGN_OR_RAISE(respelled_, spelling_.dates.ToIso(cell));
    } else if (id == arrow::Type::BOOL && IsAmong(cell, "t f")) {
      respelled_ = cell == "t" ? "true" : "false";
    } else {
      respelled_ = cell;
    }
    return builder.Append(respelled_);
  }

  Result<ArrayPtr> Ordinary() {
    const bool text = arrow::is_base_binary_like(column_.type->id());
    arrow::StringBuilder builder;
    for (size_t row = 0; row < block_.num_rows(); ++row) {
      const std::string_view cell = block_.cell(row, column_.cells[0]);
      ARROW_RETURN_NOT_OK(
          AtRow(row, text ? AppendText(cell, builder) : AppendValue(Trim(cell), builder)));
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr cells, builder.Finish());
    auto converted = arrow::compute::Cast(*cells, column_.type);
    for (size_t row = 0; !converted.ok() && row < block_.num_rows(); ++row) {
      if (!arrow::compute::Cast(*cells->Slice(static_cast<int64_t>(row), 1), column_.type).ok()) {
        return AtRow(row, Unreadable(block_.cell(row, column_.cells[0])));
      }
    }
    return converted;
  }

  // For a vector with a column for each dimension.
  Status AddDimensions(size_t row, TextVectorBuilder& builder) {
    const auto is_null = [&](int place) {
      const std::string_view cell = Trim(block_.cell(row, place));
      return cell.empty() || IsNullWord(cell);
    };
    if (std::all_of(column_.cells.begin(), column_.cells.end(), is_null)) return builder.AddNull();
    for (const int place : column_.cells) {
      const std::string_view cell = Trim(block_.cell(row, place));
      auto value = spelling_.doubtful_mark ? std::nullopt : ParseDouble(cell, spelling_.decimal);
      if (!value && !is_null(place)) {
        ARROW_RETURN_NOT_OK(RespellNumber(cell));
        value = ParseDouble(respelled_, '.');
      }
      if (value) {
        builder.values().values.push_back(*value);
      } else {
        builder.values().AddMissing();
      }
    }
    builder.values().EndVector();
    return builder.EndRow();
  }

  Result<ArrayPtr> Vectors() {
    TextVectorBuilder builder(column_.type);
    for (size_t row = 0; row < block_.num_rows(); ++row) {
      ARROW_RETURN_NOT_OK(AtRow(row, column_.cells.size() == 1
                                         ? builder.AddText(block_.cell(row, column_.cells[0]))
                                         : AddDimensions(row, builder)));
    }
    return builder.Finish();
  }

  const CsvBlocks& block_;
  const PlannedColumn& column_;
  const CellSpelling& spelling_;
  const bool postgres_;
  std::string respelled_;
};

std::shared_ptr<arrow::Schema> SchemaOfPlan(const std::vector<PlannedColumn>& plan) {
  arrow::FieldVector fields;
  for (const PlannedColumn& column : plan) fields.push_back(arrow::field(column.name, column.type));
  return arrow::schema(std::move(fields));
}

Result<ReaderPtr> ReadPlannedCsv(const InputFile& file, const ImportOptions& options,
                                 std::vector<PlannedColumn> plan, const arrow::Schema& joint) {
  for (PlannedColumn& column : plan) {
    const auto field = joint.GetFieldByName(column.name);
    if (field && IsReadFromText(*field->type()) && column.cells.size() == 1)
      column.type = field->type();
  }
  const auto schema = SchemaOfPlan(plan);
  ARROW_ASSIGN_OR_RAISE(const auto blocks, CsvBlocks::Open(file, options));
  return MakeBatchStream(schema, [blocks, plan, schema]() -> Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(const bool more, blocks->Next());
    if (!more) return nullptr;
    arrow::ArrayVector columns;
    for (const PlannedColumn& column : plan) {
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), CellConverter(*blocks, column).Convert());
    }
    return arrow::RecordBatch::Make(schema, static_cast<int64_t>(blocks->num_rows()),
                                    std::move(columns));
  });
}

}  // namespace

Result<FileSurvey> SurveyCsv(const InputFile& file, const ImportOptions& options, bool labels) {
  ARROW_ASSIGN_OR_RAISE(const auto blocks, CsvBlocks::Open(file, options));
  const CsvDialect& dialect = blocks->dialect();
  QuotingCheck quoting(dialect.syntax, static_cast<size_t>(dialect.num_columns),
                       options.quoting.has_value());
  ARROW_ASSIGN_OR_RAISE(const FileProfile profile, ProfileColumns(*blocks, quoting));
  if (quoting.is_postgres()) {
    ImportOptions again = options;
    again.quoting = Quoting::kPostgres;
    return SurveyCsv(file, again, labels);
  }
  ARROW_RETURN_NOT_OK(quoting.Finish());
  if (file.part.empty()) ARROW_RETURN_NOT_OK(blocks->CheckNothingFollows());
  ARROW_ASSIGN_OR_RAISE(const auto plan, PlanColumns(dialect, profile, options, labels));
  FileSurvey survey{.schema = SchemaOfPlan(plan),
                    .num_rows = profile.num_rows,
                    .skipped = dialect.titles,
                    .is_csv = true};
  size_t unused = static_cast<size_t>(dialect.num_columns);
  for (const PlannedColumn& column : plan) {
    unused -= column.cells.size();
    if (column.cells.size() > 1 && !dialect.header.empty())
      survey.joined_columns = column.cells.size();
  }
  if (unused > 0) survey.skipped.push_back(Concat("columns with no name and no values: ", unused));
  survey.read = [=](const arrow::Schema& joint) {
    return ReadPlannedCsv(file, options, plan, joint);
  };
  return survey;
}

}  // namespace pilum
