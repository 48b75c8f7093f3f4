#include "ingest/json_types.h"

#include <arrow/array/array_binary.h>
#include <arrow/buffer.h>
#include <arrow/json/reader.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "ingest/json_text.h"
#include "ingest/list_rows.h"
#include "ingest/text.h"

namespace pilum {
namespace {

using JsonCheck = std::function<Status(std::string_view records)>;

// With a null schema, Arrow infers one.
Result<BatchPtr> ParseJson(std::string_view text, const std::shared_ptr<arrow::Schema>& schema) {
  auto options = arrow::json::ParseOptions::Defaults();
  options.explicit_schema = schema;
  options.newlines_in_values = true;
  return arrow::json::ParseOne(options, std::make_shared<arrow::Buffer>(text));
}

// If the block fails the check, finds the first record at which it does.
Status CheckJsonBlock(const JsonBlock& block, const JsonCheck& check) {
  if (check(block.text).ok()) return Status::OK();
  const auto up_to = [&](size_t end) { return check(std::string_view(block.text).substr(0, end)); };
  const auto end = std::partition_point(block.ends.begin(), block.ends.end() - 1,
                                        [&](size_t at) { return up_to(at).ok(); });
  const auto record = static_cast<size_t>(end - block.ends.begin());
  const std::string cause = up_to(*end).message();
  if (cause.find("MEMALLOC") != std::string::npos) return Status::OutOfMemory("out of memory");
  for (const std::string_view word : {"NaN", "Infinity"}) {
    if (block.Record(record).find(word) != std::string_view::npos &&
        cause.find("Invalid JSON value") != std::string::npos) {
      return InvalidInput(block.PlaceOf(record), " has ", word,
                          ", which JSON does not allow; write null instead");
    }
  }
  // Arrow's row number counts from the start of the block.
  return InvalidInput(block.PlaceOf(record), ": ", cause.substr(0, cause.find(" in row ")));
}

}  // namespace

Result<BatchPtr> ParseJsonBlock(const JsonBlock& block,
                                const std::shared_ptr<arrow::Schema>& schema) {
  BatchPtr batch;
  ARROW_RETURN_NOT_OK(CheckJsonBlock(
      block, [&](std::string_view text) { return ParseJson(text, schema).Value(&batch); }));
  return batch;
}

TypePtr ReplaceLeaves(const TypePtr& type, const std::function<TypePtr(const TypePtr&)>& replace) {
  if (type->num_fields() == 0 && type->id() != arrow::Type::STRUCT) return replace(type);
  arrow::FieldVector fields;
  for (const auto& field : type->fields()) {
    fields.push_back(field->WithType(ReplaceLeaves(field->type(), replace)));
  }
  return IsAnyList(*type) ? arrow::list(fields[0]) : arrow::struct_(fields);
}

Status JsonTypes::Add(const JsonBlock& block) {
  BatchPtr batch;
  ARROW_RETURN_NOT_OK(CheckJsonBlock(block, [&](std::string_view text) -> Status {
    ARROW_ASSIGN_OR_RAISE(batch, ParseJson(text, nullptr));
    // Arrow makes timestamps of text in ISO's spelling.
    const auto row = ReplaceLeaves(arrow::struct_(batch->schema()->fields()), [](const auto& leaf) {
      return leaf->id() == arrow::Type::TIMESTAMP ? arrow::utf8() : leaf;
    });
    return arrow::UnifySchemas({schema_, arrow::schema(row->fields())},
                               arrow::Field::MergeOptions::Permissive())
        .Value(&schema_);
  }));
  num_rows_ += batch->num_rows();
  for (int i = 0; i < batch->num_columns(); ++i) {
    const ArrayPtr values = batch->column(i);
    Column& column = columns_[batch->column_name(i)];
    if (values->type_id() == arrow::Type::STRING && column.dates.count() == column.num_values) {
      for (const auto text : static_cast<const arrow::StringArray&>(*values)) {
        if (text && !column.dates.Add(*text)) break;
      }
    }
    column.num_values += values->length() - values->null_count();
    ARROW_RETURN_NOT_OK(NoteHugeIntegers(*values, batch->column_name(i), block, column));
  }
  return Status::OK();
}

// A double would round a hash that serves as an id. With an integer type for its column, a value
// that does not fit is refused instead.
Status JsonTypes::NoteHugeIntegers(const arrow::Array& values, const std::string& name,
                                   const JsonBlock& block, Column& column) {
  const bool doubles = values.type_id() == arrow::Type::DOUBLE;
  if (!doubles && values.type_id() != arrow::Type::INT64) return Status::OK();
  for (int64_t row = 0; row < values.length() && column.integer_type != arrow::uint64(); ++row) {
    const double value = doubles ? values.data()->GetValues<double>(1)[row]
                                 : static_cast<double>(values.data()->GetValues<int64_t>(1)[row]);
    if (values.IsNull(row) || std::abs(value) < 0x1p53) continue;
    if (!doubles) {
      column.integer_type = arrow::int64();
      break;
    }
    ARROW_ASSIGN_OR_RAISE(const auto members, JsonParts(block.Record(static_cast<size_t>(row))));
    const std::string_view written = FindJsonMember(members, name);
    if (written.empty() || written.find_first_of(".eE") != std::string::npos) continue;
    column.integer_type = ParsePlainInteger(written) ? arrow::int64() : arrow::uint64();
  }
  return Status::OK();
}

std::shared_ptr<arrow::Schema> JsonTypes::schema() const {
  arrow::FieldVector fields = schema_->fields();
  for (auto& field : fields) {
    if (const TypePtr& type = columns_.at(field->name()).integer_type)
      field = field->WithType(type);
  }
  return arrow::schema(std::move(fields));
}

const DateCells* JsonTypes::DatesOf(const std::string& name) const {
  const Column& column = columns_.at(name);
  return column.dates.count() == column.num_values ? &column.dates : nullptr;
}

}  // namespace pilum
