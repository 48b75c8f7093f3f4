#include "ingest/convert_values.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "filter/arrow_functions.h"
#include "filter/extension_types.h"
#include "ingest/convert_scalars.h"
#include "ingest/list_rows.h"
#include "ingest/nested_arrays.h"
#include "ingest/text.h"
#include "ingest/to_json.h"

namespace pilum {
namespace {

// An array of `type` with the length and the nulls of `like`, and as yet no values.
Result<std::shared_ptr<arrow::ArrayData>> WithNullsOf(const arrow::Array& like, TypePtr type) {
  std::shared_ptr<arrow::Buffer> validity;
  if (like.null_count() > 0) {
    ARROW_ASSIGN_OR_RAISE(
        validity, arrow::internal::CopyBitmap(arrow::default_memory_pool(), like.null_bitmap_data(),
                                              like.offset(), like.length()));
  }
  return arrow::ArrayData::Make(std::move(type), like.length(), {validity}, like.null_count());
}

// A map is laid out as a list of its entries. These get the names that `target` has for them.
ArrayPtr MapAsList(const arrow::Array& map, const arrow::DataType& target) {
  const auto list = map.data()->Copy();
  const auto entries = list->child_data[0] = list->child_data[0]->Copy();
  if (target.id() == arrow::Type::MAP) {
    const arrow::DataType& names = ItemType(target);
    entries->type = arrow::struct_({entries->type->field(0)->WithName(names.field(0)->name()),
                                    entries->type->field(1)->WithName(names.field(1)->name())});
  }
  list->type = arrow::list(entries->type);
  return arrow::MakeArray(list);
}

// Such lists were stored before the column had a vector, and so a dimension.
bool HasOnlyEmptyLists(const arrow::Array& values) {
  if (!IsAnyList(*values.type()) || ItemType(*values.type()).id() != arrow::Type::NA) return false;
  const auto flat = FlattenLists(*values.data());
  return flat.ok() && flat->items->length() == 0;
}

// The first field of the struct `given` that the struct `type` has no place for, or null.
const arrow::Field* ExtraField(const arrow::DataType& given, const arrow::DataType& type) {
  for (const auto& field : given.fields()) {
    if (static_cast<const arrow::StructType&>(type).GetFieldIndex(field->name()) < 0 ||
        static_cast<const arrow::StructType&>(given).GetFieldIndex(field->name()) < 0) {
      return field.get();
    }
  }
  return nullptr;
}

class ValueConverter {
 public:
  explicit ValueConverter(const arrow::Field& column) : column_(column) {}

  Result<ArrayPtr> Convert(const ArrayPtr& given, const TypePtr& type,
                           const RowOfPosition& row_of) const {
    if (given->type()->Equals(*type)) return given;
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, Unwrap(given));
    if (values->type()->Equals(*type)) return values;
    if (values->null_count() == values->length()) {
      return arrow::MakeArrayOfNull(type, values->length());
    }
    const arrow::Type::type from = values->type_id();
    if (arrow::is_union(from)) return FromUnion(*values, type, row_of);
    const RefuseValueAt refuse = [&](int64_t position, std::string_view cause) {
      return Refuse(row_of(position), cause);
    };
    // Text is taken to be JSON already.
    if (IsJson(*type) && !ScalarsConvert(*values->type(), *type)) {
      ARROW_ASSIGN_OR_RAISE(values, ToJson(values, refuse));
      return ConvertScalars(values, type, refuse);
    }
    if (HasOnlyEmptyLists(*values) && VectorTypeOf(*type) && !VectorTypeOf(*type)->multi) {
      return arrow::MakeArrayOfNull(type, values->length());
    }
    if (arrow::is_list_like(type->id())) {
      if (from == arrow::Type::MAP) values = MapAsList(*values, *type);
      if (IsAnyList(*values->type())) return FromLists(*values, type, row_of);
    }
    if (from == arrow::Type::STRUCT && type->id() == from && !ExtraField(*values->type(), *type)) {
      return FromStructs(static_cast<const arrow::StructArray&>(*values), type, row_of);
    }
    if (!ScalarsConvert(*values->type(), *type)) return Mismatch(*values, *type, row_of);
    return ConvertScalars(values, type, refuse);
  }

 private:
  Status Refuse(int64_t row, std::string_view cause) const {
    return InvalidInput("column '", column_.name(), "', row ", row, ": ", cause);
  }

  Status Mismatch(const arrow::Array& values, const arrow::DataType& type,
                  const RowOfPosition& row_of) const {
    int64_t first = 0;
    while (values.IsNull(first)) ++first;
    const bool is_part = &type != column_.type().get();
    std::string found =
        TypeName(*values.type()) + (is_part ? " in place of " + TypeName(type) : "");
    bool keys_vary = IsJson(*values.type()) && arrow::is_nested(type.id());
    if (type.id() == arrow::Type::STRUCT && values.type_id() == type.id()) {
      const std::string& key = ExtraField(*values.type(), type)->name();
      const auto& structs = static_cast<const arrow::StructArray&>(values);
      const ArrayPtr given = structs.GetFieldByName(key);
      for (int64_t i = values.length() - 1; given != nullptr && i >= 0; --i) {
        if (values.IsValid(i) && given->IsValid(i)) first = i;
      }
      found = Concat("the key ", Quoted(key), given == nullptr ? " twice" : "");
      keys_vary = given != nullptr;
    }
    return InvalidInput("column '", column_.name(), "' has type ", TypeName(*column_.type()),
                        ", but the data has ", found, " in row ", row_of(first),
                        keys_vary ? "; for keys that vary, declare pa.json_() or a map" : "");
  }

  // `parent` is the struct that `values` are a field of, if any. Where it is null, they may be.
  Result<ArrayPtr> ConvertPart(const ArrayPtr& values, const arrow::Field& part,
                               const RowOfPosition& row_of, const arrow::Array* parent) const {
    ARROW_ASSIGN_OR_RAISE(ArrayPtr converted, Convert(values, part.type(), row_of));
    if (part.nullable() || converted->null_count() == 0) return converted;
    for (int64_t i = 0; i < converted->length(); ++i) {
      if (converted->IsValid(i) || (parent != nullptr && parent->IsNull(i))) continue;
      return Refuse(row_of(i), Concat("its '", part.name(), "' cannot be null"));
    }
    return converted;
  }

  Result<ArrayPtr> FromLists(const arrow::Array& lists, const TypePtr& type,
                             const RowOfPosition& row_of) const {
    ARROW_ASSIGN_OR_RAISE(const FlatLists flat, FlattenLists(*lists.data()));
    const std::vector<int64_t>& offsets = flat.offsets;
    const auto row_of_item = [&](int64_t item) { return row_of(flat.ListOf(item)); };
    ARROW_ASSIGN_OR_RAISE(ArrayPtr items,
                          ConvertPart(flat.items, *type->field(0), row_of_item, nullptr));
    ARROW_ASSIGN_OR_RAISE(const auto result, WithNullsOf(lists, type));
    if (type->id() == arrow::Type::FIXED_SIZE_LIST) {
      const int64_t size = static_cast<const arrow::FixedSizeListType&>(*type).list_size();
      ARROW_ASSIGN_OR_RAISE(items, PadToSize(lists, offsets, items, size, row_of));
    } else if (type->id() == arrow::Type::LARGE_LIST) {
      result->buffers.push_back(arrow::Buffer::FromVector(offsets));
    } else if (offsets.back() <= std::numeric_limits<int32_t>::max()) {
      result->buffers.push_back(
          arrow::Buffer::FromVector(std::vector<int32_t>(offsets.begin(), offsets.end())));
    } else {
      return Refuse(row_of_item(offsets.back() - 1), "so many items take a column of large_list");
    }
    result->child_data = {items->data()};
    return arrow::MakeArray(result);
  }

  // In a fixed-size list, a null row has items too.
  Result<ArrayPtr> PadToSize(const arrow::Array& lists, const std::vector<int64_t>& offsets,
                             const ArrayPtr& items, int64_t size,
                             const RowOfPosition& row_of) const {
    std::vector<int64_t> positions;
    for (int64_t row = 0; row < lists.length(); ++row) {
      const int64_t count = offsets[row + 1] - offsets[row];
      if (lists.IsValid(row) && count != size) {
        return Refuse(row_of(row), Concat("the list has ", count,
                                          " items, but those of the column have ", size));
      }
      for (int64_t i = 0; i < size && lists.null_count() > 0; ++i) {
        positions.push_back(lists.IsValid(row) ? offsets[row] + i : -1);
      }
    }
    return lists.null_count() == 0 ? items : TakeOrNull(*items, positions);
  }

  Result<ArrayPtr> FromStructs(const arrow::StructArray& structs, const TypePtr& type,
                               const RowOfPosition& row_of) const {
    ARROW_ASSIGN_OR_RAISE(const auto result, WithNullsOf(structs, type));
    for (const auto& field : type->fields()) {
      ArrayPtr given = std::make_shared<arrow::NullArray>(structs.length());
      if (const int index = structs.struct_type()->GetFieldIndex(field->name()); index >= 0) {
        ARROW_ASSIGN_OR_RAISE(given, FieldValues(structs, index));
      }
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr part, ConvertPart(given, *field, row_of, &structs));
      result->child_data.push_back(part->data());
    }
    return arrow::MakeArray(result);
  }

  Result<ArrayPtr> FromUnion(const arrow::Array& mixed, const TypePtr& type,
                             const RowOfPosition& row_of) const {
    ARROW_ASSIGN_OR_RAISE(const std::vector<UnionMember> given, SplitUnion(mixed));
    arrow::ArrayVector members;
    std::vector<int64_t> places(mixed.length());  // of each value, among all members' in turn
    int64_t count = 0;
    for (const UnionMember& member : given) {
      for (const int64_t position : member.positions) places[position] = count++;
      const auto row_of_value = [&](int64_t i) { return row_of(member.positions[i]); };
      ARROW_ASSIGN_OR_RAISE(members.emplace_back(), Convert(member.values, type, row_of_value));
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr all, arrow::Concatenate(members));
    return TakeOrNull(*all, places);
  }

  const arrow::Field& column_;
};

}  // namespace

Result<ArrayPtr> ConvertValues(const ArrayPtr& values, const arrow::Field& target,
                               int64_t first_row) {
  return ValueConverter(target).Convert(values, target.type(),
                                        [&](int64_t position) { return first_row + position; });
}

}  // namespace pilum
