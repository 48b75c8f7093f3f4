// JSON, in passes: the first find the types of all rows, and the last converts to them.
#include <arrow/array/array_binary.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/compute/cast.h>
#include <arrow/extension/json.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "filter/extension_types.h"
#include "filter/keys.h"
#include "ingest/conform.h"
#include "ingest/convert_scalars.h"
#include "ingest/formats.h"
#include "ingest/infer_schema.h"
#include "ingest/json_keys.h"
#include "ingest/json_text.h"
#include "ingest/json_types.h"
#include "ingest/list_rows.h"

namespace pilum {
namespace {

// How to make a file's columns.
struct JsonPlan {
  std::shared_ptr<arrow::Schema> parsed;                  // as Arrow's parser is to give them
  std::set<std::string> json_columns;                     // it gives these as text
  std::map<int, std::pair<DateSpelling, TypePtr>> dates;  // the columns of text to make dates of
  std::vector<std::string> marked;                        // the keys whose absence is told

  std::shared_ptr<arrow::Schema> schema() const {
    arrow::FieldVector fields = parsed->fields();
    for (auto& field : fields) {
      if (json_columns.contains(field->name())) field = field->WithType(arrow::extension::json());
    }
    for (const auto& entry : dates)
      fields[entry.first] = fields[entry.first]->WithType(entry.second.second);
    for (const std::string& name : marked)
      fields.push_back(arrow::field(Concat(kAbsentPrefix, name), arrow::boolean()));
    return arrow::schema(std::move(fields));
  }
};

// For each of `names`, a column that says which records lack that key.
Status AddAbsentMarks(const JsonBlock& block, const std::vector<std::string>& names,
                      arrow::ArrayVector& columns) {
  if (names.empty()) return Status::OK();
  std::vector<arrow::BooleanBuilder> marks(names.size());
  for (size_t record = 0; record < block.ends.size(); ++record) {
    ARROW_ASSIGN_OR_RAISE(const auto members, JsonParts(block.Record(record)));
    std::set<std::string> keys;
    for (const JsonPart& member : members) {
      ARROW_ASSIGN_OR_RAISE(auto key, JsonKey(member));
      keys.insert(std::move(key));
    }
    for (size_t i = 0; i < names.size(); ++i)
      ARROW_RETURN_NOT_OK(marks[i].Append(!keys.contains(names[i])));
  }
  for (auto& mark : marks) {
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), mark.Finish());
  }
  return Status::OK();
}

Result<ArrayPtr> ParseJsonDates(const JsonBlock& block, const arrow::Array& text,
                                const DateSpelling& spelling, const TypePtr& type) {
  arrow::StringBuilder iso;
  for (const auto cell : static_cast<const arrow::StringArray&>(text)) {
    const Result<std::string> date = cell ? spelling.ToIso(*cell) : std::string();
    if (!date.ok())
      return InvalidInput(block.PlaceOf(static_cast<size_t>(iso.length())), ": ",
                          date.status().message());
    ARROW_RETURN_NOT_OK(cell ? iso.Append(*date) : iso.AppendNull());
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr respelled, iso.Finish());
  return arrow::compute::Cast(*respelled, type);
}

Result<ReaderPtr> StreamJson(const InputFile& file, const ImportOptions& options,
                             const JsonPlan& plan) {
  ARROW_ASSIGN_OR_RAISE(const auto records, JsonRecords::Open(file, options, plan.json_columns));
  const auto schema = plan.schema();
  return MakeBatchStream(schema, [=]() -> Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(const JsonBlock block, records->Next());
    if (block.ends.empty()) return nullptr;
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, ParseJsonBlock(block, plan.parsed));
    arrow::ArrayVector columns = batch->columns();
    for (const std::string& name : plan.json_columns) {
      const int index = plan.parsed->GetFieldIndex(name);
      const auto refuse = [&](int64_t record, std::string_view cause) {
        return InvalidInput(block.PlaceOf(static_cast<size_t>(record)), ": ", cause);
      };
      ARROW_ASSIGN_OR_RAISE(columns[index],
                            ConvertScalars(columns[index], schema->field(index)->type(), refuse));
    }
    for (const auto& entry : plan.dates) {
      ArrayPtr& column = columns[entry.first];
      ARROW_ASSIGN_OR_RAISE(
          column, ParseJsonDates(block, *column, entry.second.first, entry.second.second));
    }
    ARROW_RETURN_NOT_OK(AddAbsentMarks(block, plan.marked, columns));
    return arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns));
  });
}

// Dates in ISO's spelling compare rightly as text, so they stay what JSON says they are.
bool BecomesDates(const std::string& name, const DateCells& dates, const ImportOptions& options) {
  const TypePtr stored = StoredType(options, name);
  return !dates.all_iso() && !IsKeptAsText(options, name) &&
         (stored == nullptr || arrow::is_temporal(stored->id()));
}

// Text has no precision of its own: vectors are float32 unless the dataset's are something else.
TypePtr JsonColumnType(const arrow::Field& field, bool inferred_vector,
                       const ImportOptions& options) {
  const TypePtr stored = StoredType(options, field.name());
  const arrow::DataType* leaf = stored.get();
  while (leaf != nullptr && IsAnyList(*leaf)) leaf = &ItemType(*leaf);
  const bool single = leaf != nullptr ? leaf->id() == arrow::Type::FLOAT
                                      : inferred_vector || options.vector_column == field.name();
  if (!single) return field.type();
  return ReplaceLeaves(field.type(), [](const TypePtr& number) {
    return arrow::is_numeric(number->id()) ? arrow::float32() : number;
  });
}

// What reading a file to its end has found.
struct JsonFindings {
  std::set<std::string> json_columns;
  JsonTypes types;
  std::vector<std::string> skipped;
};

Status ForEachBlock(const InputFile& file, const ImportOptions& options, JsonFindings& found,
                    const std::function<Status(const JsonBlock&)>& visit) {
  ARROW_ASSIGN_OR_RAISE(const auto records, JsonRecords::Open(file, options, found.json_columns));
  found.skipped = records->skipped();
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const JsonBlock block, records->Next());
    if (block.ends.empty()) return Status::OK();
    ARROW_RETURN_NOT_OK(visit(block));
  }
}

// Whether objects are structs is known only at the end, so a file that has them is read twice.
Result<JsonFindings> FindJsonTypes(const InputFile& file, const ImportOptions& options) {
  JsonFindings found;
  JsonKeys keys(options);
  ARROW_RETURN_NOT_OK(ForEachBlock(file, options, found, [&](const JsonBlock& block) {
    ARROW_RETURN_NOT_OK(keys.Add(block));
    return keys.has_objects() ? Status::OK() : found.types.Add(block);
  }));
  if (!keys.has_objects()) return found;
  found = {.json_columns = keys.JsonColumns()};
  for (const std::string& name : found.json_columns) {
    // A column of text would take their JSON, though it refuses objects that make a struct.
    const TypePtr stored = StoredType(options, name);
    if (stored && KeyTypeOf(*stored) && !IsJson(*stored) && !IsKeptAsText(options, name)) {
      return InvalidInput("column '", name, "' has type ", TypeName(*stored),
                          ", but the data has objects");
    }
  }
  ARROW_RETURN_NOT_OK(ForEachBlock(file, options, found,
                                   [&](const JsonBlock& block) { return found.types.Add(block); }));
  return found;
}

}  // namespace

Result<FileSurvey> SurveyJson(const InputFile& file, const ImportOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const JsonFindings found, FindJsonTypes(file, options));
  const JsonTypes& types = found.types;
  FileSurvey survey{.num_rows = types.num_rows(), .skipped = found.skipped};
  const auto as_written = types.schema();
  if (as_written->num_fields() == 0 && types.num_rows() > 0)
    return InvalidInput("the file has no values");
  JsonPlan plan{as_written, found.json_columns};
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr trial, StreamJson(file, options, plan));
  std::deque<BatchPtr> leading;
  // A column of unknown dimension is for the writer to refuse, since it may have a schema.
  const auto inferred = InferSchema(*trial, leading).ValueOr(as_written);
  arrow::FieldVector fields;
  for (const auto& field : as_written->fields()) {
    const std::string& name = field->name();
    if (const DateCells* dates = types.DatesOf(name);
        dates && BecomesDates(name, *dates, options)) {
      plan.dates[static_cast<int>(fields.size())] = {dates->Spelling(options.date_order),
                                                     dates->type()};
    }
    if (options.mark_absent && types.HasNulls(name)) plan.marked.push_back(name);
    const bool vector = VectorTypeOf(*inferred->GetFieldByName(name)->type()).has_value();
    fields.push_back(field->WithType(JsonColumnType(*field, vector, options)));
  }
  plan.parsed = arrow::schema(std::move(fields));
  survey.schema = plan.schema();
  survey.read = [=](const arrow::Schema&) { return StreamJson(file, options, plan); };
  return survey;
}

}  // namespace pilum
