#include "ingest/convert_values.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "filter/extension_types.h"
#include "ingest/convert_scalars.h"
#include "ingest/list_rows.h"

namespace pilum {
namespace {

// The row of the input that a position in an array belongs to.
using RowOfPosition = std::function<int64_t(int64_t)>;

// Positions of -1 give nulls.
Result<ArrayPtr> TakePositions(const arrow::Array& values, const std::vector<int64_t>& positions) {
  arrow::Int64Builder indices;
  ARROW_RETURN_NOT_OK(indices.Reserve(std::ssize(positions)));
  for (const int64_t at : positions) at < 0 ? indices.UnsafeAppendNull() : indices.UnsafeAppend(at);
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr built, indices.Finish());
  return arrow::compute::Take(values, *built);
}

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

// The items of the rows that are not null, side by side.
struct FlatLists {
  ArrayPtr items;
  std::vector<int64_t> offsets{0};
};

Result<FlatLists> FlattenLists(const arrow::ArrayData& lists) {
  const ListRows rows(lists);
  FlatLists flat;
  std::vector<ListRows::Range> runs = {{0, 0}};
  for (int64_t row = 0; row < rows.size(); ++row) {
    const ListRows::Range range = rows.IsNull(row) ? ListRows::Range{0, 0} : rows[row];
    flat.offsets.push_back(flat.offsets.back() + range.size);
    if (range.size == 0) continue;
    if (runs.back().size == 0) runs.back().begin = range.begin;
    if (runs.back().begin + runs.back().size != range.begin) runs.push_back({range.begin, 0});
    runs.back().size += range.size;
  }
  arrow::ArrayVector pieces;
  pieces.reserve(runs.size());
  for (const auto& run : runs) {
    pieces.push_back(arrow::MakeArray(rows.items().Slice(run.begin, run.size)));
  }
  if (pieces.size() == 1) {
    flat.items = pieces[0];
  } else {
    ARROW_ASSIGN_OR_RAISE(flat.items, arrow::Concatenate(pieces));
  }
  return flat;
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
    if (arrow::is_union(from)) {
      return FromUnion(static_cast<const arrow::UnionArray&>(*values), type, row_of);
    }
    if (arrow::is_list_like(type->id())) {
      if (from == arrow::Type::MAP) values = MapAsList(*values, *type);
      if (IsAnyList(*values->type())) return FromLists(*values, type, row_of);
    }
    if (from == arrow::Type::STRUCT && HasAllFields(*type, *values->type())) {
      return FromStructs(static_cast<const arrow::StructArray&>(*values), type, row_of);
    }
    if (!ScalarsConvert(*values->type(), *type)) return Mismatch(*values, *type, row_of);
    return ConvertScalars(values, type, [&](int64_t position, std::string_view cause) {
      return Refuse(row_of(position), cause);
    });
  }

 private:
  static bool HasAllFields(const arrow::DataType& type, const arrow::DataType& given) {
    if (type.id() != arrow::Type::STRUCT) return false;
    return std::ranges::all_of(given.fields(), [&](const auto& field) {
      return static_cast<const arrow::StructType&>(type).GetFieldIndex(field->name()) >= 0 &&
             static_cast<const arrow::StructType&>(given).GetFieldIndex(field->name()) >= 0;
    });
  }

  Status Refuse(int64_t row, std::string_view cause) const {
    return InvalidInput("column '", column_.name(), "', row ", row, ": ", cause);
  }

  Status Mismatch(const arrow::Array& values, const arrow::DataType& type,
                  const RowOfPosition& row_of) const {
    int64_t first = 0;
    while (values.IsNull(first)) ++first;
    const bool is_part = &type != column_.type().get();
    return InvalidInput("column '", column_.name(), "' has type ", TypeName(*column_.type()),
                        ", but the data has ", TypeName(*values.type()),
                        is_part ? " in place of " + TypeName(type) : "", " in row ", row_of(first));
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
    const auto row_of_item = [&](int64_t item) {
      return row_of(std::ranges::upper_bound(offsets, item) - offsets.begin() - 1);
    };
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
    return lists.null_count() == 0 ? items : TakePositions(*items, positions);
  }

  Result<ArrayPtr> FromStructs(const arrow::StructArray& structs, const TypePtr& type,
                               const RowOfPosition& row_of) const {
    ARROW_ASSIGN_OR_RAISE(const auto result, WithNullsOf(structs, type));
    for (const auto& field : type->fields()) {
      ArrayPtr given = std::make_shared<arrow::NullArray>(structs.length());
      if (const int index = structs.struct_type()->GetFieldIndex(field->name()); index >= 0) {
        // What lies behind a null struct is no value, and must not be refused.
        given = structs.field(index);
        if (!arrow::is_union(given->type_id())) {
          ARROW_ASSIGN_OR_RAISE(given, structs.GetFlattenedField(index));
        }
      }
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr part, ConvertPart(given, *field, row_of, &structs));
      result->child_data.push_back(part->data());
    }
    return arrow::MakeArray(result);
  }

  Result<ArrayPtr> FromUnion(const arrow::UnionArray& mixed, const TypePtr& type,
                             const RowOfPosition& row_of) const {
    const bool dense = mixed.mode() == arrow::UnionMode::DENSE;
    arrow::ArrayVector members;
    std::vector<int64_t> places(mixed.length());  // of each value, among all members' in turn
    int64_t count = 0;
    for (int member = 0; member < mixed.num_fields(); ++member) {
      std::vector<int64_t> positions;
      std::vector<int64_t> offsets;
      for (int64_t i = 0; i < mixed.length(); ++i) {
        if (mixed.child_id(i) != member) continue;
        positions.push_back(i);
        offsets.push_back(dense ? static_cast<const arrow::DenseUnionArray&>(mixed).value_offset(i)
                                : i);
        places[i] = count++;
      }
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr given, TakePositions(*mixed.field(member), offsets));
      ARROW_ASSIGN_OR_RAISE(members.emplace_back(),
                            Convert(given, type, [&](int64_t i) { return row_of(positions[i]); }));
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr all, arrow::Concatenate(members));
    return TakePositions(*all, places);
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
