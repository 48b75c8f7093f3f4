#include "ingest/stored_types.h"

#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/initialize.h>
#include <arrow/datum.h>
#include <arrow/extension/fixed_shape_tensor.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <utility>

namespace pilum {
namespace {

// The shape of a row-major tensor of several vectors, or nothing for any other extension type.
std::optional<std::pair<int, int>> MatrixShape(const arrow::ExtensionType& type) {
  const auto* tensor = dynamic_cast<const arrow::extension::FixedShapeTensorType*>(&type);
  if (tensor == nullptr || tensor->ndim() != 2 || tensor->shape()[0] < 2 ||
      tensor->shape()[1] < 2 ||
      !std::is_sorted(tensor->permutation().begin(), tensor->permutation().end())) {
    return std::nullopt;
  }
  return std::pair(static_cast<int>(tensor->shape()[0]), static_cast<int>(tensor->shape()[1]));
}

Result<ArrayPtr> UnwrapExtension(const arrow::ExtensionArray& array) {
  const auto shape = MatrixShape(*array.extension_type());
  if (!shape) return Unwrap(array.storage());
  const auto matrices = array.storage()->data()->Copy();
  matrices->type = Unwrap(array.type());
  const auto values = matrices->child_data[0];
  matrices->child_data[0] = arrow::ArrayData::Make(
      matrices->type->field(0)->type(), values->length / shape->second, {nullptr}, {values}, 0);
  return arrow::MakeArray(matrices);
}

Result<TypePtr> PlainNestedType(const TypePtr& type, std::string_view column) {
  arrow::FieldVector fields;
  for (const auto& field : type->fields()) {
    const auto id = field->type()->id();
    // Arrow's casts cannot unwrap these below the top level.
    if (id == arrow::Type::RUN_END_ENCODED || arrow::is_list_view(id)) {
      return InvalidInput("column '", column, "' has type ", *type, ", which cannot be stored");
    }
    ARROW_ASSIGN_OR_RAISE(auto plain, PlainType(field->type(), column));
    fields.push_back(field->WithType(plain));
  }
  switch (type->id()) {
    case arrow::Type::LIST:
    case arrow::Type::LIST_VIEW:
      return arrow::list(fields[0]);
    case arrow::Type::LARGE_LIST:
    case arrow::Type::LARGE_LIST_VIEW:
      return arrow::large_list(fields[0]);
    case arrow::Type::FIXED_SIZE_LIST:
      return arrow::fixed_size_list(
          fields[0], static_cast<const arrow::FixedSizeListType&>(*type).list_size());
    case arrow::Type::MAP:
      return arrow::MapType::Make(fields[0],
                                  static_cast<const arrow::MapType&>(*type).keys_sorted());
    case arrow::Type::STRUCT:
      return arrow::struct_(fields);
    default:
      return InvalidInput("column '", column, "' has type ", *type, ", which cannot be stored");
  }
}

}  // namespace

TypePtr Unwrap(const TypePtr& type) {
  switch (type->id()) {
    case arrow::Type::DICTIONARY:
      return Unwrap(static_cast<const arrow::DictionaryType&>(*type).value_type());
    case arrow::Type::RUN_END_ENCODED:
      return Unwrap(static_cast<const arrow::RunEndEncodedType&>(*type).value_type());
    case arrow::Type::EXTENSION: {
      const auto& extension = static_cast<const arrow::ExtensionType&>(*type);
      const auto shape = MatrixShape(extension);
      if (!shape) return Unwrap(extension.storage_type());
      return arrow::fixed_size_list(
          arrow::fixed_size_list(extension.storage_type()->field(0), shape->second), shape->first);
    }
    default:
      return type;
  }
}

Result<ArrayPtr> Unwrap(const ArrayPtr& array) {
  switch (array->type_id()) {
    case arrow::Type::DICTIONARY: {
      const auto& encoded = static_cast<const arrow::DictionaryArray&>(*array);
      ARROW_ASSIGN_OR_RAISE(auto values, Unwrap(encoded.dictionary()));
      return arrow::compute::Take(*values, *encoded.indices());
    }
    case arrow::Type::RUN_END_ENCODED: {
      ARROW_RETURN_NOT_OK(arrow::compute::Initialize());
      ARROW_ASSIGN_OR_RAISE(auto decoded, arrow::compute::RunEndDecode(array));
      return Unwrap(decoded.make_array());
    }
    case arrow::Type::EXTENSION:
      return UnwrapExtension(static_cast<const arrow::ExtensionArray&>(*array));
    default:
      return array;
  }
}

Result<TypePtr> PlainType(const TypePtr& type, std::string_view column) {
  TypePtr bare = Unwrap(type);
  if (bare->id() == arrow::Type::STRING_VIEW) return arrow::utf8();
  if (bare->id() == arrow::Type::BINARY_VIEW) return arrow::binary();
  if (arrow::is_nested(bare->id())) return PlainNestedType(bare, column);
  return bare;
}

}  // namespace pilum
