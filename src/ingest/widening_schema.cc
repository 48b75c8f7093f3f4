#include "ingest/widening_schema.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <utility>

#include "ingest/infer_schema.h"
#include "table/scan.h"

namespace pilum {

WideningSchema::WideningSchema(std::shared_ptr<arrow::Schema> schema, bool inferred,
                               WidenOptions options)
    : schema_(std::move(schema)), options_(std::move(options)) {
  for (const auto& field : schema_->fields()) {
    const bool untyped = IsUntyped(*field->type());
    columns_.push_back(
        {.inferred = inferred || untyped, .declared = options_.declared && !untyped});
  }
}

Status WideningSchema::Fit(const arrow::RecordBatch& batch) {
  for (int i = 0; i < schema_->num_fields(); ++i) {
    const auto field = schema_->field(i);
    const ArrayPtr values = batch.GetColumnByName(field->name());
    if (values == nullptr || VectorTypeOf(*field->type())) continue;
    ARROW_ASSIGN_OR_RAISE(const TypePtr type, TypeFor(*field, values, columns_[i]));
    if (type->Equals(*field->type())) continue;
    ARROW_ASSIGN_OR_RAISE(schema_, schema_->SetField(i, field->WithType(type)));
  }
  return Status::OK();
}

Result<TypePtr> WideningSchema::TypeFor(const arrow::Field& field, const ArrayPtr& values,
                                        Column& column) const {
  // Lists that have all been empty are no vectors, unless their name says so.
  if (field.type()->id() == arrow::Type::NA || AwaitsVectors(field)) {
    const bool has_vectors = std::ranges::any_of(schema_->fields(), [](const auto& other) {
      return VectorTypeOf(*other->type()).has_value();
    });
    ARROW_ASSIGN_OR_RAISE(TypePtr vectors, InferVectorType(field.name(), values, has_vectors));
    if (vectors != nullptr) return vectors;
  }
  ARROW_RETURN_NOT_OK(column.seen.Add(values));
  ARROW_ASSIGN_OR_RAISE(TypePtr type, WidenedType(field, values, column.seen, column.declared));
  if (const auto vectors = VectorTypeOf(*type)) return ArrowVectorType(*vectors);
  if (type->Equals(*field.type()) || !HasStruct(*field.type()) || column.has_seen_stored ||
      options_.stored == nullptr) {
    return type;
  }
  ARROW_RETURN_NOT_OK(SeeStored(field.name(), column));
  return WidenedType(field, values, column.seen, column.declared);
}

Status WideningSchema::SeeStored(const std::string& name, Column& column) const {
  column.has_seen_stored = true;
  ARROW_ASSIGN_OR_RAISE(const RowSet rows, options_.stored->LiveRows());
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr stored,
                        ScanRows(*options_.stored, rows, {.columns = std::vector{name}}));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, stored->Next());
    if (batch == nullptr) return Status::OK();
    ARROW_RETURN_NOT_OK(column.seen.Add(batch->column(0)));
  }
}

}  // namespace pilum
