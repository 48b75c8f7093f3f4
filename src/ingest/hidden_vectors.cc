#include "ingest/hidden_vectors.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "ingest/conform.h"
#include "ingest/infer_schema.h"
#include "ingest/list_rows.h"
#include "ingest/nested_path.h"
#include "ingest/text.h"
#include "ingest/text_vectors.h"

namespace pilum {
namespace {

using ChangeColumns = std::function<Status(arrow::ArrayVector& columns, int64_t first_row)>;

// Makes the survey give batches of `schema`, whose columns `change` makes from those that it had.
void ChangeBatches(FileSurvey& survey, const std::shared_ptr<arrow::Schema>& schema,
                   const ChangeColumns& change) {
  survey.schema = schema;
  survey.read = [=, read = survey.read](const arrow::Schema& joint) -> Result<ReaderPtr> {
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr rows, read(joint));
    return MakeBatchStream(schema, [=, first_row = int64_t{0}]() mutable -> Result<BatchPtr> {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, rows->Next());
      if (batch == nullptr) return batch;
      arrow::ArrayVector columns = batch->columns();
      ARROW_RETURN_NOT_OK(change(columns, std::exchange(first_row, first_row + batch->num_rows())));
      return arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns));
    });
  };
}

Result<std::shared_ptr<arrow::LargeStringArray>> AsLargeText(const ArrayPtr& column) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr bare, Unwrap(column));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr text, arrow::compute::Cast(*bare, arrow::large_utf8()));
  return std::static_pointer_cast<arrow::LargeStringArray>(text);
}

Result<ArrayPtr> ParseVectorColumn(const ArrayPtr& column, const arrow::Field& field,
                                   int64_t first_row) {
  ARROW_ASSIGN_OR_RAISE(const auto text, AsLargeText(column));
  TextVectorBuilder builder(field.type());
  for (int64_t row = 0; row < text->length(); ++row) {
    const Status added =
        text->IsNull(row) ? builder.AddNull() : builder.AddText(text->GetView(row));
    if (!added.ok()) {
      return InvalidInput("column '", field.name(), "', row ", first_row + row, ": ",
                          added.message());
    }
  }
  return builder.Finish();
}

// The lists that a column of text holds, going by its first value; null if it is plain text.
Result<TypePtr> ListsInText(const ArrayPtr& column, bool named) {
  ARROW_ASSIGN_OR_RAISE(const auto text, AsLargeText(column));
  for (const auto cell : *text) {
    const std::string_view value = Trim(cell.value_or(""));
    if (value.empty()) continue;
    const bool vector = IsVectorText(value) && (named || HasFloatText(value));
    return vector ? Float32ListType(VectorTextDepth(value) == 2) : nullptr;
  }
  return named ? Float32ListType(false) : nullptr;
}

Status ParseTextVectors(FileSurvey& survey, bool any_name, const ImportOptions& options) {
  BatchPtr leading;
  for (int i = 0; i < survey.schema->num_fields(); ++i) {
    const auto field = survey.schema->field(i);
    const arrow::Type::type id = Unwrap(field->type())->id();
    if (!arrow::is_string(id) && id != arrow::Type::STRING_VIEW) continue;
    if (IsKeptAsText(options, field->name())) continue;
    const bool named = IsVectorName(field->name()) || options.vector_column == field->name();
    TypePtr lists;
    if (const TypePtr stored = StoredType(options, field->name())) {
      lists = FloatListType(*stored);
    } else if (named || any_name) {
      if (leading == nullptr) {
        ARROW_ASSIGN_OR_RAISE(const ReaderPtr rows, survey.read(*survey.schema));
        ARROW_ASSIGN_OR_RAISE(leading, rows->Next());
      }
      ARROW_ASSIGN_OR_RAISE(lists, leading ? ListsInText(leading->column(i), named) : TypePtr());
    }
    if (lists == nullptr) continue;
    const auto parsed = arrow::field(field->name(), lists);
    ARROW_ASSIGN_OR_RAISE(const auto schema, survey.schema->SetField(i, parsed));
    ChangeBatches(survey, schema, [i, parsed](arrow::ArrayVector& columns, int64_t first_row) {
      return ParseVectorColumn(columns[i], *parsed, first_row).Value(&columns[i]);
    });
  }
  return Status::OK();
}

// Arrow's cast would turn too large a value into infinity.
Result<ArrayPtr> RoundToFloat32(const ArrayPtr& lists, const TypePtr& type) {
  const arrow::ArrayData* values = lists->data().get();
  while (!values->child_data.empty()) values = values->child_data[0].get();
  for (int64_t i = 0; values->type->id() == arrow::Type::DOUBLE && i < values->length; ++i) {
    const double value = values->GetValues<double>(1)[i];
    if (values->IsValid(i) && std::abs(value) > std::numeric_limits<float>::max()) {
      return InvalidInput(value, " cannot be stored as float");
    }
  }
  return arrow::compute::Cast(*lists, type);
}

Status MoveNestedVectors(FileSurvey& survey, const NestedPath& path, bool is_json,
                         const ImportOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const TypePtr found, path.TypeIn(*survey.schema));
  std::string name = path.last_name();
  if (survey.schema->GetFieldByName(name) || LacksColumn(options, name)) {
    name = DefaultVectorName({.schema = options.schema});
  }
  const TypePtr stored = StoredType(options, name);
  const bool single =
      is_json && IsAnyList(*found) &&
      (stored == nullptr ||
       Float32ListType(IsAnyList(ItemType(*found)))->Equals(FloatListType(*stored)));
  const TypePtr type = single ? Float32ListType(IsAnyList(ItemType(*found))) : found;
  const int column = survey.schema->GetFieldIndex(path.column());
  arrow::FieldVector fields = survey.schema->fields();
  // A nested value that is null cannot be told from one that is missing, so an upsert keeps both.
  const bool mark = options.mark_absent;
  if (mark) fields.push_back(arrow::field(Concat(kAbsentPrefix, name), arrow::boolean()));
  fields.push_back(arrow::field(name, type));
  const auto schema = arrow::schema(std::move(fields), survey.schema->metadata());
  ChangeBatches(survey, schema, [=](arrow::ArrayVector& columns, int64_t) -> Status {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr vectors, path.MoveOutOf(columns[column]));
    if (mark) {
      arrow::BooleanBuilder absent;
      for (int64_t row = 0; row < vectors->length(); ++row)
        ARROW_RETURN_NOT_OK(absent.Append(vectors->IsNull(row)));
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), absent.Finish());
    }
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), single ? RoundToFloat32(vectors, type) : vectors);
    return Status::OK();
  });
  return Status::OK();
}

}  // namespace

Status UncoverVectors(FileSurvey& survey, bool is_json, const ImportOptions& options) {
  if (survey.is_csv) return Status::OK();
  const auto has_vectors = [&] {
    const auto& now = survey.schema->fields();
    return std::any_of(now.begin(), now.end(),
                       [](const auto& field) { return MayHoldVectors(*field); });
  };
  const std::string wanted = options.vector_column.value_or("");
  const bool is_path =
      wanted.find_first_of(".[") != std::string::npos && survey.schema->num_fields() > 0;
  if (is_path && survey.schema->GetFieldByName(wanted) == nullptr) {
    ARROW_ASSIGN_OR_RAISE(const NestedPath path, NestedPath::Parse(wanted));
    ImportOptions named = options;
    ARROW_RETURN_NOT_OK(MoveNestedVectors(survey, path, is_json, options));
    named.vector_column = survey.schema->fields().back()->name();
    return ParseTextVectors(survey, false, named);
  }
  ARROW_RETURN_NOT_OK(ParseTextVectors(survey, is_json && !has_vectors(), options));
  const auto& stored = StoredFields(options);
  const bool wants_vectors =
      !options.schema || std::any_of(stored.begin(), stored.end(), [](const auto& field) {
        return VectorTypeOf(*field->type()) || AwaitsVectors(*field);
      });
  if (!is_json || has_vectors() || !wants_vectors) return Status::OK();
  const std::optional<NestedPath> path = NestedPath::ToOnlyVectors(*survey.schema);
  return path ? MoveNestedVectors(survey, *path, is_json, options) : Status::OK();
}

}  // namespace pilum
