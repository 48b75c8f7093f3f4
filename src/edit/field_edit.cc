#include "edit/field_edit.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/type.h>

#include <algorithm>
#include <set>
#include <utility>

#include "edit/rounding.h"
#include "edit/row_files.h"
#include "filter/extension_types.h"
#include "ingest/conform.h"

namespace pilum {
namespace {

// Appends the positions that lead to the field, or returns false.
bool FindFieldPath(const arrow::FieldVector& fields, std::string_view path, std::vector<int>& out) {
  for (const bool whole : {true, false}) {
    for (int i = 0; i < std::ssize(fields); ++i) {
      const std::string& name = fields[i]->name();
      if (whole ? path != name : !path.starts_with(name + ".")) continue;
      out.push_back(i);
      if (whole ||
          (fields[i]->type()->id() == arrow::Type::STRUCT &&
           FindFieldPath(fields[i]->type()->fields(), path.substr(name.size() + 1), out))) {
        return true;
      }
      out.pop_back();
    }
  }
  return false;
}

Result<ArrayPtr> ConvertedTo(const ArrayPtr& values, const std::shared_ptr<arrow::Field>& target) {
  if (values->type()->Equals(target->type())) return values;
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr rounded, RoundedFor(values, *target));
  const BatchPtr batch = arrow::RecordBatch::Make(
      arrow::schema({{target->name(), rounded->type()}}), rounded->length(), {rounded});
  ARROW_ASSIGN_OR_RAISE(ReaderPtr data, arrow::RecordBatchReader::Make({batch}));
  ARROW_ASSIGN_OR_RAISE(data, Conform(data, arrow::schema({target->WithNullable(true)}),
                                      BadVectors::kError, {.declared = true}));
  const Result<arrow::RecordBatchVector> slices = data->ToRecordBatches();
  if (KindOf(slices.status()) == ErrorKind::kInvalidInput) {
    return InvalidInput("cannot convert ", TypeName(*values->type()), " to ",
                        TypeName(*target->type()), " (", slices.status().message(),
                        "); a new column can be made with CAST");
  }
  ARROW_RETURN_NOT_OK(slices);
  arrow::ArrayVector parts;
  for (const BatchPtr& slice : *slices) {
    if (!parts.emplace_back(slice->column(0))->type()->Equals(target->type())) {
      return InvalidInput("column '", target->name(), "' has values that ",
                          TypeName(*target->type()), " cannot hold");
    }
  }
  return parts.size() == 1 ? parts[0] : arrow::Concatenate(parts);
}

// `inherited_nulls` of the values are null only because a struct around them is.
Result<ArrayPtr> EditValues(const ArrayPtr& values, const std::shared_ptr<arrow::Field>& field,
                            const FieldEdit& edit, int64_t inherited_nulls) {
  if (edit.nullable == false && values->null_count() > inherited_nulls) {
    return InvalidInput("'", field->name(), "' has nulls, so it must stay nullable");
  }
  ARROW_ASSIGN_OR_RAISE(const auto edited, EditedField(field, edit));
  if (edit.children.empty()) return ConvertedTo(values, edited);
  const auto& parent = static_cast<const arrow::StructArray&>(*values);
  arrow::ArrayDataVector children;
  for (int i = 0; i < parent.num_fields(); ++i) {
    ARROW_ASSIGN_OR_RAISE(ArrayPtr child, parent.GetFlattenedField(i));
    if (const auto found = edit.children.find(i); found != edit.children.end()) {
      if (found->second.drop) continue;
      ARROW_ASSIGN_OR_RAISE(
          child, EditValues(child, field->type()->field(i), found->second, parent.null_count()));
    }
    children.push_back(child->data());
  }
  // The children start at the first row, and so must the bits that say which rows are null.
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr own, arrow::Concatenate({values}));
  return arrow::MakeArray(arrow::ArrayData::Make(
      edited->type(), own->length(), {own->null_bitmap()}, std::move(children), own->null_count()));
}

}  // namespace

Result<FieldEdit*> EditAt(FieldEdit& root, const arrow::FieldVector& columns,
                          std::string_view path) {
  std::vector<int> positions;
  if (!FindFieldPath(columns, path, positions)) {
    return InvalidInput("there is no column or field of a struct '", path, "'; the columns are ",
                        QuotedList(arrow::Schema(columns).field_names()));
  }
  FieldEdit* edit = &root;
  for (const int position : positions) edit = &edit->children[position];
  return edit;
}

Result<arrow::FieldVector> EditedChildren(const arrow::FieldVector& fields, const FieldEdit& edit) {
  arrow::FieldVector edited;
  std::set<std::string> names;
  for (int i = 0; i < std::ssize(fields); ++i) {
    const auto found = edit.children.find(i);
    if (found != edit.children.end() && found->second.drop) continue;
    ARROW_ASSIGN_OR_RAISE(edited.emplace_back(), found == edit.children.end()
                                                     ? fields[i]
                                                     : EditedField(fields[i], found->second));
    if (!names.insert(edited.back()->name()).second) {
      return InvalidInput("the name '", edited.back()->name(), "' is taken");
    }
  }
  if (edited.empty()) return InvalidInput("cannot drop every column, or every field of a struct");
  return edited;
}

Result<std::shared_ptr<arrow::Field>> EditedField(const std::shared_ptr<arrow::Field>& field,
                                                  const FieldEdit& edit) {
  TypePtr type = field->type();
  if (edit.type != nullptr && !edit.children.empty()) {
    return InvalidInput("change the type of '", field->name(), "' or its fields, not both at once");
  }
  if (edit.type != nullptr) {
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr stored,
                          StoredSchemaOf(arrow::schema({field->WithType(edit.type)})));
    type = stored->field(0)->type();
  } else if (!edit.children.empty()) {
    ARROW_ASSIGN_OR_RAISE(const arrow::FieldVector children, EditedChildren(type->fields(), edit));
    type = arrow::struct_(children);
  }
  if (edit.name == "") return InvalidInput("the new name of '", field->name(), "' is empty");
  return arrow::field(edit.name.value_or(field->name()), type,
                      edit.nullable.value_or(field->nullable()), field->metadata());
}

bool ChangesLayout(const arrow::Field& field, const FieldEdit& edit) {
  return (edit.type != nullptr && !edit.type->Equals(field.type())) ||
         std::ranges::any_of(edit.children, [&](const auto& child) {
           return child.second.drop ||
                  ChangesLayout(*field.type()->field(child.first), child.second);
         });
}

bool ForbidsNulls(const arrow::Field& field, const FieldEdit& edit) {
  return (edit.nullable == false && field.nullable()) ||
         std::ranges::any_of(edit.children, [&](const auto& child) {
           return ForbidsNulls(*field.type()->field(child.first), child.second);
         });
}

Result<ArrayPtr> EditedValues(const ArrayPtr& values, const std::shared_ptr<arrow::Field>& field,
                              const FieldEdit& edit) {
  return EditValues(values, field, edit, 0);
}

}  // namespace pilum
