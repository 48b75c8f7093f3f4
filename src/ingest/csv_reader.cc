// CSV and TSV, in two passes: the first sees every cell, so that no late row can contradict a
// column's type, and the second converts.
#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "ingest/csv_plan.h"
#include "ingest/formats.h"
#include "ingest/list_rows.h"
#include "ingest/text.h"
#include "ingest/vector_text.h"
#include "ingest/vector_values.h"

namespace pilum {
namespace {

// Null if there are no nulls.
Result<std::shared_ptr<arrow::Buffer>> ValidityWithout(const std::vector<int64_t>& nulls,
                                                       size_t length) {
  if (nulls.empty()) return nullptr;
  ARROW_ASSIGN_OR_RAISE(auto bitmap, arrow::AllocateBitmap(static_cast<int64_t>(length)));
  std::fill_n(bitmap->mutable_data(), bitmap->size(), 0xff);
  for (const int64_t position : nulls) arrow::bit_util::ClearBit(bitmap->mutable_data(), position);
  return bitmap;
}

Result<std::shared_ptr<arrow::ArrayData>> ListsOf(const std::shared_ptr<arrow::ArrayData>& items,
                                                  std::vector<int32_t> offsets,
                                                  const std::vector<int64_t>& nulls) {
  const int64_t length = std::ssize(offsets) - 1;
  ARROW_ASSIGN_OR_RAISE(auto validity, ValidityWithout(nulls, offsets.size() - 1));
  return arrow::ArrayData::Make(
      arrow::list(items->type), length,
      {std::move(validity), arrow::Buffer::FromVector(std::move(offsets))}, {items},
      std::ssize(nulls));
}

// Makes one column of one block.
class CellConverter {
 public:
  CellConverter(const CsvBlocks& block, const PlannedColumn& column)
      : block_(block), column_(column) {}

  Result<ArrayPtr> Convert() const { return IsAnyList(*column_.type) ? Vectors() : Ordinary(); }

 private:
  template <typename... Args>
  Status Refuse(size_t row, const Args&... args) const {
    return InvalidInput("line ", block_.LineOf(row), ", column '", column_.name, "': ", args...);
  }

  Status CheckMark(size_t row, std::string_view number) const {
    if (!column_.doubtful_mark || number.find(column_.decimal) == std::string_view::npos) {
      return Status::OK();
    }
    return Refuse(row, Quoted(number), " may have a decimal mark or a thousands mark; set decimal ",
                  "to '.' or ',', or list the column in text_columns");
  }

  // Everything but text goes through Arrow's own parsers.
  Result<ArrayPtr> Ordinary() const {
    const auto id = column_.type->id();
    const bool text = arrow::is_base_binary_like(id) || arrow::is_binary_view_like(id);
    const bool number = arrow::is_floating(id) || arrow::is_decimal(id);
    arrow::StringBuilder builder;
    std::string respelled;
    for (size_t row = 0; row < block_.num_rows(); ++row) {
      std::string_view cell = block_.cell(row, column_.cells[0]);
      if (block_.dialect().spaced && cell.starts_with(' ')) cell.remove_prefix(1);
      if (!text) cell = IsNullWord(Trim(cell)) ? std::string_view() : Trim(cell);
      if (arrow::is_integer(id) && cell.starts_with('0') && cell.size() > 1) {
        return Refuse(row, Quoted(cell), " would lose its leading zero as ", *column_.type,
                      "; such a column must be text, as text_columns makes it in a new dataset");
      }
      if (number) ARROW_RETURN_NOT_OK(CheckMark(row, cell));
      if (number && column_.decimal == ',') {
        if (cell.find('.') != std::string_view::npos) return RefuseNumber(row, cell);
        respelled = cell;
        std::replace(respelled.begin(), respelled.end(), ',', '.');
        cell = respelled;
      }
      ARROW_RETURN_NOT_OK(cell.empty() ? builder.AppendNull() : builder.Append(cell));
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr cells, builder.Finish());
    auto converted = arrow::compute::Cast(*cells, column_.type);
    for (size_t row = 0; !converted.ok() && row < block_.num_rows(); ++row) {
      if (arrow::compute::Cast(*cells->Slice(static_cast<int64_t>(row), 1), column_.type).ok()) {
        continue;
      }
      return Refuse(row, Quoted(block_.cell(row, column_.cells[0])), " cannot be read as ",
                    *column_.type);
    }
    return converted;
  }

  Status RefuseNumber(size_t row, std::string_view cell) const {
    if (cell == "...") return Refuse(row, "the row is a printout shortened with '...'");
    return Refuse(row, Quoted(cell), " is not a number with the decimal mark '", column_.decimal,
                  "'");
  }

  // Adds the row's vectors to `out`, and returns false if the row is null.
  Result<bool> ParseRow(size_t row, VectorValues& out) const {
    const auto is_null = [&](int place) {
      const std::string_view cell = Trim(block_.cell(row, place));
      return cell.empty() || IsNullWord(cell);
    };
    if (std::all_of(column_.cells.begin(), column_.cells.end(), is_null)) return false;
    if (column_.cells.size() == 1) {
      const std::string_view cell = Trim(block_.cell(row, column_.cells[0]));
      if (SameIgnoringCase(cell, "nan")) return false;  // how pandas marks any missing value
      const Status parsed = ParseVectorText(cell, out);
      if (!parsed.ok()) return Refuse(row, parsed.message());
      return true;
    }
    for (const int place : column_.cells) {
      const std::string_view cell = Trim(block_.cell(row, place));
      if (const auto value = ParseDouble(cell, column_.decimal)) {
        if (column_.doubtful_mark) ARROW_RETURN_NOT_OK(CheckMark(row, cell));
        out.values.push_back(*value);
      } else if (is_null(place)) {
        out.AddMissing();
      } else {
        return RefuseNumber(row, cell);
      }
    }
    out.EndVector();
    return true;
  }

  Result<ArrayPtr> Vectors() const {
    const bool multi = IsAnyList(ItemType(*column_.type));
    const TypePtr value_type =
        (multi ? column_.type->field(0)->type() : column_.type)->field(0)->type();
    const ValueType stored = ValueTypeOf(*value_type).value_or(ValueType::kFloat32);
    VectorValues parsed;
    std::vector<uint8_t> bytes;
    std::vector<int32_t> row_offsets{0};
    std::vector<int64_t> null_rows;
    for (size_t row = 0; row < block_.num_rows(); ++row) {
      const size_t before = parsed.values.size();
      ARROW_ASSIGN_OR_RAISE(const bool valid, ParseRow(row, parsed));
      if (!valid) null_rows.push_back(static_cast<int64_t>(row));
      if (!valid && !multi) parsed.EndVector();
      if (!multi && parsed.offsets.size() != row + 2) {
        return Refuse(row, "the cell has several vectors, but the column has one in each row");
      }
      // In a column of lists, [] has no vectors.
      if (multi && valid && parsed.values.size() == before) {
        parsed.offsets.resize(static_cast<size_t>(row_offsets.back()) + 1);
      }
      row_offsets.push_back(static_cast<int32_t>(parsed.offsets.size() - 1));
      if (parsed.values.size() == before) continue;
      bytes.resize(parsed.values.size() * SizeOf(stored));
      const auto misfit = StoreValues(std::span(parsed.values).subspan(before), stored,
                                      &bytes[before * SizeOf(stored)]);
      if (misfit) return Refuse(row, *misfit, " cannot be stored as ", *value_type);
    }
    ARROW_ASSIGN_OR_RAISE(auto validity, ValidityWithout(parsed.missing, parsed.values.size()));
    auto data =
        arrow::ArrayData::Make(value_type, std::ssize(parsed.values),
                               {std::move(validity), arrow::Buffer::FromVector(std::move(bytes))},
                               std::ssize(parsed.missing));
    if (multi) {
      ARROW_ASSIGN_OR_RAISE(data, ListsOf(data, std::move(parsed.offsets), {}));
    }
    ARROW_ASSIGN_OR_RAISE(data, ListsOf(data, multi ? row_offsets : parsed.offsets, null_rows));
    return arrow::MakeArray(data);
  }

  const CsvBlocks& block_;
  const PlannedColumn& column_;
};

}  // namespace

Result<ReaderPtr> ReadCsv(const std::string& path, const ImportOptions& options) {
  ARROW_ASSIGN_OR_RAISE(auto blocks, CsvBlocks::Open(path, options));
  ARROW_ASSIGN_OR_RAISE(const auto profiles, ProfileColumns(*blocks));
  ARROW_ASSIGN_OR_RAISE(const auto plan, PlanColumns(blocks->dialect(), profiles, options));
  arrow::FieldVector fields;
  for (const PlannedColumn& column : plan) fields.push_back(arrow::field(column.name, column.type));
  const auto schema = arrow::schema(std::move(fields));
  ARROW_ASSIGN_OR_RAISE(blocks, CsvBlocks::Open(path, options));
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

}  // namespace pilum
