// JSON Lines, in two passes: the first finds the types of all rows, the second converts to them.
#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/json/reader.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>
#include <vector>

#include "ingest/formats.h"
#include "ingest/infer_schema.h"
#include "ingest/list_rows.h"
#include "ingest/text.h"
#include "ingest/text_source.h"

namespace pilum {
namespace {

// With a null schema, Arrow infers one.
Result<BatchPtr> ParseJson(std::string_view text, const std::shared_ptr<arrow::Schema>& schema) {
  auto options = arrow::json::ParseOptions::Defaults();
  options.explicit_schema = schema;
  return arrow::json::ParseOne(options, std::make_shared<arrow::Buffer>(text));
}

// Finds the first line at which the block stops being acceptable.
Status BlameJsonLine(const TextSource& source,
                     const std::function<Status(std::string_view)>& check) {
  const std::string_view text = source.text();
  std::vector<size_t> starts;
  for (size_t at = 0; at < text.size(); at = NextLine(text, at)) {
    if (!Trim(text.substr(at, NextLine(text, at) - at)).empty()) starts.push_back(at);
  }
  const size_t start = *std::partition_point(starts.begin(), starts.end() - 1, [&](size_t at) {
    return check(text.substr(0, NextLine(text, at))).ok();
  });
  if (!Trim(text.substr(start)).starts_with('{')) {
    return InvalidInput("line ", source.LineAt(start), " is not a JSON object; JSON Lines has one ",
                        "on each line, such as {\"id\": 1, \"vector\": [0.1, 0.2]}");
  }
  const std::string cause = check(text.substr(0, NextLine(text, start))).message();
  const std::string_view line = text.substr(start, NextLine(text, start) - start);
  for (const std::string_view word : {"NaN", "Infinity"}) {
    if (line.find(word) == std::string_view::npos ||
        cause.find("Invalid JSON value") == std::string::npos)
      continue;
    return InvalidInput("line ", source.LineAt(start), " has ", word,
                        ", which JSON does not allow; write null instead");
  }
  // Arrow's row number counts from the start of the block.
  return InvalidInput("line ", source.LineAt(start), ": ", cause.substr(0, cause.find(" in row ")));
}

// Hands the next block to `accept`, and returns false at the end of the file.
Result<bool> NextJsonBlock(TextSource& source,
                           const std::function<Status(std::string_view)>& accept) {
  while (Trim(source.text()).empty()) {
    source.Consume(source.text().size());
    ARROW_ASSIGN_OR_RAISE(const bool more, source.ReadMore());
    if (!more) return false;
  }
  if (!accept(source.text()).ok()) return BlameJsonLine(source, accept);
  source.Consume(source.text().size());
  return true;
}

TypePtr ReplaceLeaves(const TypePtr& type, const std::function<TypePtr(const TypePtr&)>& replace) {
  if (type->num_fields() == 0 && type->id() != arrow::Type::STRUCT) return replace(type);
  arrow::FieldVector fields;
  for (const auto& field : type->fields()) {
    fields.push_back(field->WithType(ReplaceLeaves(field->type(), replace)));
  }
  return IsAnyList(*type) ? arrow::list(fields[0]) : arrow::struct_(fields);
}

// Arrow reads an integer beyond int64 as a double, which would round a hash that serves as an id.
bool HoldsOnlyHugeIntegers(const arrow::Array& column) {
  if (column.type_id() != arrow::Type::DOUBLE) return false;
  bool huge = false;
  for (const auto value : static_cast<const arrow::DoubleArray&>(column)) {
    if (!value) continue;
    if (*value < 0 || *value > 0x1p64 || *value != std::floor(*value)) return false;
    huge = huge || *value >= 0x1p63;
  }
  return huge;
}

Result<std::shared_ptr<arrow::Schema>> InferJsonTypes(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(TextSource source, TextSource::Open(path));
  auto schema = arrow::schema(arrow::FieldVector{});
  std::set<std::string> huge_integers;
  const auto merge = [&](std::string_view text) -> Status {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, ParseJson(text, nullptr));
    // Text stays text, even if it looks like a date.
    const auto row = ReplaceLeaves(arrow::struct_(batch->schema()->fields()), [](const auto& leaf) {
      return leaf->id() == arrow::Type::TIMESTAMP ? arrow::utf8() : leaf;
    });
    ARROW_ASSIGN_OR_RAISE(schema, arrow::UnifySchemas({schema, arrow::schema(row->fields())},
                                                      arrow::Field::MergeOptions::Permissive()));
    for (int i = 0; i < batch->num_columns(); ++i) {
      if (HoldsOnlyHugeIntegers(*batch->column(i))) huge_integers.insert(batch->column_name(i));
    }
    return Status::OK();
  };
  for (bool more = true; more;) {
    ARROW_ASSIGN_OR_RAISE(more, NextJsonBlock(source, merge));
  }
  if (schema->num_fields() == 0) return InvalidInput("the file has no values");
  arrow::FieldVector fields = schema->fields();
  for (auto& field : fields) {
    if (huge_integers.contains(field->name())) field = field->WithType(arrow::uint64());
  }
  return arrow::schema(std::move(fields));
}

Result<ReaderPtr> StreamJson(const std::string& path,
                             const std::shared_ptr<arrow::Schema>& schema) {
  ARROW_ASSIGN_OR_RAISE(TextSource opened, TextSource::Open(path));
  return MakeBatchStream(
      schema, [schema, source = std::move(opened)]() mutable -> Result<BatchPtr> {
        BatchPtr batch;
        ARROW_RETURN_NOT_OK(NextJsonBlock(
            source, [&](std::string_view text) { return ParseJson(text, schema).Value(&batch); }));
        if (batch == nullptr) return batch;
        return arrow::RecordBatch::Make(schema, batch->num_rows(), batch->columns());
      });
}

// Text has no precision of its own: vectors are float32 unless the dataset's are something else.
TypePtr JsonColumnType(const arrow::Field& field, bool inferred_vector,
                       const ImportOptions& options) {
  const auto stored = options.schema ? options.schema->GetFieldByName(field.name()) : nullptr;
  const auto with_numbers_as = [&](const TypePtr& number) {
    return ReplaceLeaves(field.type(), [&](const TypePtr& leaf) {
      return arrow::is_numeric(leaf->id()) ? number : leaf;
    });
  };
  if (stored == nullptr) {
    const bool vector = inferred_vector || options.vector_column == field.name();
    return vector ? with_numbers_as(arrow::float32()) : field.type();
  }
  const arrow::DataType* leaf = stored->type().get();
  while (IsAnyList(*leaf)) leaf = &ItemType(*leaf);
  if (leaf->id() == arrow::Type::FLOAT) return with_numbers_as(arrow::float32());
  const bool is_time = stored->type()->id() == arrow::Type::TIMESTAMP;
  return is_time && field.type()->id() == arrow::Type::STRING ? stored->type() : field.type();
}

}  // namespace

Result<ReaderPtr> ReadJsonLines(const std::string& path, const ImportOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const auto as_written, InferJsonTypes(path));
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr trial, StreamJson(path, as_written));
  std::deque<BatchPtr> leading;
  // A column of unknown dimension is for the writer to refuse, since it may have a schema.
  const auto inferred = InferSchema(*trial, leading).ValueOr(as_written);
  arrow::FieldVector fields = as_written->fields();
  for (auto& field : fields) {
    const bool vector = VectorTypeOf(*inferred->GetFieldByName(field->name())->type()).has_value();
    field = field->WithType(JsonColumnType(*field, vector, options));
  }
  return StreamJson(path, arrow::schema(std::move(fields)));
}

}  // namespace pilum
