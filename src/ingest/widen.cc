#include "ingest/widen.h"

#include <arrow/array/array_nested.h>
#include <arrow/compute/cast.h>
#include <arrow/extension/json.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "filter/extension_types.h"
#include "filter/keys.h"
#include "ingest/convert_values.h"
#include "ingest/list_rows.h"
#include "ingest/nested_arrays.h"

namespace pilum {
namespace {

using VisitValues = std::function<Status(const arrow::Array& values, const std::string& path)>;

// Visits `given` and all arrays within it that have a value. A path is the keys that lead there.
Status VisitNested(const ArrayPtr& given, const std::string& path, const VisitValues& visit) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, Unwrap(given));
  if (values->null_count() == values->length()) return Status::OK();
  ARROW_RETURN_NOT_OK(visit(*values, path));
  if (arrow::is_union(values->type_id())) {
    ARROW_ASSIGN_OR_RAISE(const std::vector<UnionMember> members, SplitUnion(*values));
    for (const auto& member : members) ARROW_RETURN_NOT_OK(VisitNested(member.values, path, visit));
  } else if (values->type_id() == arrow::Type::STRUCT) {
    for (int i = 0; i < values->num_fields(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr field, FieldValues(*values, i));
      ARROW_RETURN_NOT_OK(VisitNested(field, path + '.' + values->type()->field(i)->name(), visit));
    }
  } else if (arrow::is_nested(values->type_id())) {
    ARROW_ASSIGN_OR_RAISE(const FlatLists flat, FlattenLists(*values->data()));
    if (values->type_id() != arrow::Type::MAP) return VisitNested(flat.items, path, visit);
    return VisitNested(static_cast<const arrow::StructArray&>(*flat.items).field(1), path, visit);
  }
  return Status::OK();
}

// The share of `num_fields` that the structs in `values` give a value.
Result<double> FilledShare(const ArrayPtr& values, int64_t num_fields) {
  double filled = 0;
  double slots = 0;
  const auto count = [&](const arrow::Array& structs, const std::string&) {
    if (structs.type_id() != arrow::Type::STRUCT) return Status::OK();
    for (int i = 0; i < structs.num_fields(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr field, FieldValues(structs, i));
      filled += static_cast<double>(field->length() - field->ComputeLogicalNullCount());
      slots += static_cast<double>(structs.length() - structs.null_count());
    }
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(VisitNested(values, "", count));
  const auto num_given = static_cast<double>(CountStructFields(*values->type()));
  return filled / std::max(slots, 1.0) * num_given / static_cast<double>(num_fields);
}

// A list or a map like `type`, with other items or values.
TypePtr WithItemType(const arrow::DataType& type, const TypePtr& item_type) {
  if (type.id() == arrow::Type::MAP) {
    const auto& map = static_cast<const arrow::MapType&>(type);
    return std::make_shared<arrow::MapType>(map.key_field(), map.item_field()->WithType(item_type),
                                            map.keys_sorted());
  }
  const auto item = type.field(0)->WithType(item_type);
  if (type.id() == arrow::Type::FIXED_SIZE_LIST) {
    return arrow::fixed_size_list(item,
                                  static_cast<const arrow::FixedSizeListType&>(type).list_size());
  }
  return type.id() == arrow::Type::LARGE_LIST ? arrow::large_list(item) : arrow::list(item);
}

bool FitsInto(const ArrayPtr& values, const TypePtr& type) {
  return ConvertValues(values, arrow::Field("", type), 0).ok();
}

// Where in a column some values are.
struct NestedPlace {
  std::string path;  // as in VisitNested; empty unless a key leads there
  bool declared = false;
};

// Walks a type and the values for it together.
class TypeWidener {
 public:
  TypeWidener(const arrow::Field& column, const SeenValues& seen) : column_(column), seen_(seen) {}

  // Whether only JSON holds the values.
  bool needs_json() const { return needs_json_; }

  Result<TypePtr> Widen(const TypePtr& type, const ArrayPtr& given, const NestedPlace& place) {
    if (given->type()->Equals(*type) || IsJson(*type)) return type;
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, Unwrap(given));
    if (values->ComputeLogicalNullCount() == values->length()) return type;
    const arrow::DataType& from = *values->type();
    const bool is_null = type->id() == arrow::Type::NA;
    if (arrow::is_union(from.id()) && !(is_null && place.path.empty())) {
      return WidenForEachMember(type, *values, place);
    }
    if (is_null) return FirstType(values, place);
    if (type->id() == arrow::Type::STRUCT && from.id() == arrow::Type::STRUCT) {
      return WidenStruct(static_cast<const arrow::StructType&>(*type), *values, place);
    }
    const bool has_items = IsAnyList(from) || from.id() == arrow::Type::MAP;
    if (type->id() == arrow::Type::MAP) return has_items ? WidenMap(type, *values, place) : type;
    if (IsAnyList(*type) && has_items) {
      ARROW_ASSIGN_OR_RAISE(const FlatLists flat, FlattenLists(*values->data()));
      ARROW_ASSIGN_OR_RAISE(const TypePtr item, Widen(type->field(0)->type(), flat.items, place));
      return WithItemType(*type, item);
    }
    if (place.declared) return type;
    if (IsJson(from) && (HasStruct(*type) || IsUntyped(*type))) needs_json_ = true;
    if (place.path.empty() || FitsInto(values, type)) return type;
    const TypePtr number = WiderNumber(*type, values, place);
    if (number == nullptr) needs_json_ = true;
    return number ? number : type;
  }

 private:
  Result<TypePtr> WidenForEachMember(TypePtr type, const arrow::Array& mixed, NestedPlace place) {
    place.declared = place.declared && type->id() != arrow::Type::NA;
    ARROW_ASSIGN_OR_RAISE(const std::vector<UnionMember> members, SplitUnion(mixed));
    for (const UnionMember& member : members) {
      ARROW_ASSIGN_OR_RAISE(type, Widen(type, member.values, place));
    }
    return type;
  }

  // Values with parts start with none that is typed, and widen from there.
  Result<TypePtr> FirstType(const ArrayPtr& values, const NestedPlace& place) {
    TypePtr type = values->type();
    if (type->id() == arrow::Type::STRUCT) {
      type = arrow::struct_(arrow::FieldVector{});
    } else if (IsAnyList(*type)) {
      type = WithItemType(*type, arrow::null());
    } else {
      return PlainType(type, column_.name());
    }
    return Widen(type, values, {place.path});
  }

  Result<TypePtr> WidenStruct(const arrow::StructType& type, const arrow::Array& structs,
                              const NestedPlace& place) {
    arrow::FieldVector fields = type.fields();
    for (int i = 0; i < structs.num_fields(); ++i) {
      const std::string& key = structs.type()->field(i)->name();
      const int index = type.GetFieldIndex(key);
      if (index < 0 && place.declared) continue;
      auto& field =
          index < 0 ? fields.emplace_back(arrow::field(key, arrow::null())) : fields[index];
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, FieldValues(structs, i));
      ARROW_ASSIGN_OR_RAISE(const TypePtr wider,
                            Widen(field->type(), values, {place.path + '.' + key, place.declared}));
      field = field->WithType(wider);
    }
    return arrow::struct_(fields);
  }

  // `lists` are maps, or lists of their entries.
  Result<TypePtr> WidenMap(const TypePtr& type, const arrow::Array& lists,
                           const NestedPlace& place) {
    ARROW_ASSIGN_OR_RAISE(const FlatLists flat, FlattenLists(*lists.data()));
    if (flat.items->type_id() != arrow::Type::STRUCT || flat.items->num_fields() != 2) return type;
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, FieldValues(*flat.items, 1));
    const auto& item = static_cast<const arrow::MapType&>(*type).item_field();
    // The keys of a map are data, so its values are not those of one key.
    const bool has_fields = HasStruct(*item->type()) || IsUntyped(*item->type());
    if (!has_fields) return type;
    ARROW_ASSIGN_OR_RAISE(const TypePtr wider, Widen(item->type(), values, place));
    return WithItemType(*type, wider);
  }

  // A type that holds the numbers of `type` and `values` too, or null.
  TypePtr WiderNumber(const arrow::DataType& type, const ArrayPtr& values,
                      const NestedPlace& place) const {
    constexpr int kMaxDigits = arrow::Decimal128Type::kMaxPrecision;
    std::vector<TypePtr> choices;
    if (arrow::is_integer(type.id()) && type.id() != arrow::Type::UINT64) {
      choices.push_back(arrow::int64());
    }
    if (arrow::is_numeric(type.id()) && !seen_.beyond_float64.contains(place.path)) {
      choices.push_back(arrow::float64());
    }
    if (const auto* stored = dynamic_cast<const arrow::DecimalType*>(&type)) {
      const auto* given = dynamic_cast<const arrow::DecimalType*>(values->type().get());
      const int scale = std::max({0, stored->scale(), given ? given->scale() : 0});
      const int whole = std::max(stored->precision() - stored->scale(),
                                 given ? given->precision() - given->scale() : 19);  // of an int64
      if (whole + scale <= kMaxDigits) choices.push_back(arrow::decimal128(whole + scale, scale));
    }
    const auto fit = std::ranges::find_if(
        choices, [&](const TypePtr& choice) { return FitsInto(values, choice); });
    return fit == choices.end() ? nullptr : *fit;
  }

  const arrow::Field& column_;
  const SeenValues& seen_;
  bool needs_json_ = false;
};

bool IsBeyondJson(const arrow::Array& values) {
  const std::optional<KeyType> type = KeyTypeOf(*values.type());
  if (!type) return !arrow::is_nested(values.type_id());
  if (type->kind != KeyType::Kind::kFloat) {
    return type->kind == KeyType::Kind::kBytes || type->kind == KeyType::Kind::kDuration;
  }
  const Keys keys(*values.data());
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys.is_valid(i) && !std::isfinite(FloatOfWord(keys.words()[i]))) return true;
  }
  return false;
}

}  // namespace

int64_t CountStructFields(const arrow::DataType& type) {
  if (type.id() == arrow::Type::MAP) {
    return CountStructFields(*static_cast<const arrow::MapType&>(type).item_type());
  }
  int64_t count = type.id() == arrow::Type::STRUCT ? type.num_fields() : 0;
  for (const auto& field : type.fields()) count += CountStructFields(*field->type());
  return count;
}

bool HasStruct(const arrow::DataType& type) {
  if (type.id() == arrow::Type::MAP) {
    return HasStruct(*static_cast<const arrow::MapType&>(type).item_type());
  }
  return type.id() == arrow::Type::STRUCT ||
         std::ranges::any_of(type.fields(), [](const auto& f) { return HasStruct(*f->type()); });
}

bool IsUntyped(const arrow::DataType& type) {
  return IsAnyList(type) ? IsUntyped(ItemType(type)) : type.id() == arrow::Type::NA;
}

bool IsTooWide(int64_t num_fields, double filled_share) {
  return num_fields > (filled_share >= kDenseShare ? kMaxDenseFields : kMaxSparseFields);
}

Status SeenValues::Add(const ArrayPtr& values) {
  if (!HasStruct(*values->type())) return Status::OK();
  return VisitNested(values, "", [&](const arrow::Array& part, const std::string& path) {
    beyond_json = beyond_json || IsBeyondJson(part);
    if (arrow::is_integer(part.type_id()) && !arrow::compute::Cast(part, arrow::float64()).ok()) {
      beyond_float64.insert(path);
    }
    return Status::OK();
  });
}

Result<TypePtr> WidenedType(const arrow::Field& column, const ArrayPtr& values,
                            const SeenValues& seen, bool declared) {
  const TypePtr& type = column.type();
  if (type->id() != arrow::Type::NA && !arrow::is_nested(type->id())) return type;
  TypeWidener widener(column, seen);
  ARROW_ASSIGN_OR_RAISE(TypePtr wider, widener.Widen(type, values, {.declared = declared}));
  if (declared) return wider;
  if (widener.needs_json()) return arrow::extension::json();
  const int64_t num_fields = CountStructFields(*wider);
  if (num_fields <= std::max(kMaxSparseFields, CountStructFields(*type))) return wider;
  ARROW_ASSIGN_OR_RAISE(const double filled_share, FilledShare(values, num_fields));
  // A first type rewrites no value, so it may be as wide as the data is dense.
  if (IsUntyped(*type) && filled_share >= kDenseShare) return wider;
  return IsTooWide(num_fields, seen.beyond_json ? 1 : filled_share) ? arrow::extension::json()
                                                                    : wider;
}

}  // namespace pilum
