#include "ingest/to_json.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/builder_binary.h>
#include <arrow/extension/json.h>
#include <arrow/scalar.h>

#include <chrono>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "filter/extension_types.h"
#include "filter/temporal.h"
#include "ingest/json_text.h"
#include "ingest/nested_arrays.h"

namespace pilum {
namespace {

using JsonTexts = std::vector<std::string>;  // one for each value; empty for a null

Result<JsonTexts> SpellValues(const ArrayPtr& given, const RefuseValueAt& refuse);

std::string ZeroPadded(int64_t number, size_t width) {
  const std::string digits = std::to_string(number);
  return std::string(width - digits.size(), '0') + digits;
}

std::string SpellTimeOfDay(int64_t nanos) {
  const int64_t seconds = nanos / kNanosPerSecond;
  const int64_t fraction = nanos % kNanosPerSecond;
  std::string text = ZeroPadded(seconds / 3600, 2) + ':' + ZeroPadded(seconds / 60 % 60, 2) + ':' +
                     ZeroPadded(seconds % 60, 2);
  if (fraction == 0) return text;
  return text + '.' + ZeroPadded(fraction, 9).substr(0, fraction % 1000 == 0 ? 6 : 9);
}

Result<std::string> SpellMoment(Int128 nanos, const arrow::DataType& type) {
  constexpr int kFirstDay = -719'162;  // 0001-01-01, in days since 1970
  constexpr int kLastDay = 2'932'896;  // 9999-12-31
  const Int128 day = FloorDivide(nanos, kNanosPerDay);
  if (arrow::is_time(type.id())) {
    if (day != 0) return InvalidInput("a time that is not within a day");
    return SpellTimeOfDay(static_cast<int64_t>(nanos));
  }
  if (day < kFirstDay || day > kLastDay) return InvalidInput("a year that is not 1 to 9999");
  const std::chrono::year_month_day date{
      std::chrono::sys_days(std::chrono::days(static_cast<int>(day)))};
  std::string text = ZeroPadded(static_cast<int>(date.year()), 4) + '-' +
                     ZeroPadded(static_cast<unsigned>(date.month()), 2) + '-' +
                     ZeroPadded(static_cast<unsigned>(date.day()), 2);
  if (arrow::is_date(type.id())) return text;
  return text + 'T' + SpellTimeOfDay(static_cast<int64_t>(nanos - day * kNanosPerDay)) +
         (ZoneOf(type).empty() ? "" : "+00:00");
}

// An error names the value that JSON cannot hold.
Result<std::string> SpellScalar(const arrow::Array& values, int64_t position, std::string_view key,
                                const KeyType& type) {
  Constant value = ConstantOfKey(key, type);
  switch (type.kind) {
    case KeyType::Kind::kBool:
      return value.integer != 0 ? "true" : "false";
    case KeyType::Kind::kSigned:
    case KeyType::Kind::kUnsigned:
      return ToDigits(value);
    case KeyType::Kind::kFloat: {
      if (!std::isfinite(value.real)) return InvalidInput("NaN or infinity; make it null first");
      value.single = false;
      const std::string digits = ToDigits(value);
      return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
    }
    case KeyType::Kind::kDecimal: {
      ARROW_ASSIGN_OR_RAISE(const auto scalar, values.GetScalar(position));
      return scalar->ToString();
    }
    case KeyType::Kind::kText:
      return IsJson(*values.type()) ? std::string(key) : ToJsonString(key);
    case KeyType::Kind::kUuid:
      return ToJsonString(FormatUuid(key));
    case KeyType::Kind::kTimestamp:
    case KeyType::Kind::kTime:
      return SpellMoment(value.integer, *type.plain).Map(ToJsonString);
    default:
      return InvalidInput("a value of type ", TypeName(*values.type()));
  }
}

Result<JsonTexts> SpellScalars(const arrow::Array& values, const RefuseValueAt& refuse) {
  JsonTexts texts(values.length());
  const std::optional<KeyType> type = KeyTypeOf(*values.type());
  if (!type) {
    int64_t first = 0;
    while (values.IsNull(first)) ++first;
    return refuse(first, "JSON cannot hold a value of type " + TypeName(*values.type()));
  }
  const Keys keys(*values.data());
  WordBytes scratch;
  for (int64_t i = 0; i < values.length(); ++i) {
    if (!keys.is_valid(i)) continue;
    const Status spelled = SpellScalar(values, i, keys.Get(i, scratch), *type).Value(&texts[i]);
    if (!spelled.ok()) return refuse(i, "JSON cannot hold " + spelled.message());
  }
  return texts;
}

// Adds to an array or an object that is still open.
void AddToOpenJson(std::string_view key, std::string_view value, std::string& open) {
  if (open.size() > 1) open += ", ";
  if (!key.empty()) open.append(key).append(": ");
  open += value.empty() ? "null" : value;
}

Result<JsonTexts> SpellStructs(const arrow::Array& structs, const RefuseValueAt& refuse) {
  JsonTexts texts(structs.length(), "{");
  for (int field = 0; field < structs.num_fields(); ++field) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr given, FieldValues(structs, field));
    ARROW_ASSIGN_OR_RAISE(const JsonTexts values, SpellValues(given, refuse));
    const std::string key = ToJsonString(structs.type()->field(field)->name());
    for (size_t i = 0; i < values.size(); ++i) {
      if (!values[i].empty()) AddToOpenJson(key, values[i], texts[i]);
    }
  }
  for (int64_t i = 0; i < structs.length(); ++i) texts[i] = structs.IsNull(i) ? "" : texts[i] + '}';
  return texts;
}

Result<JsonTexts> SpellListsOrMaps(const arrow::Array& lists, const RefuseValueAt& refuse) {
  ARROW_ASSIGN_OR_RAISE(const FlatLists flat, FlattenLists(*lists.data()));
  const RefuseValueAt refuse_item = [&](int64_t item, std::string_view cause) {
    return refuse(flat.ListOf(item), cause);
  };
  const bool is_map = lists.type_id() == arrow::Type::MAP;
  ArrayPtr items = flat.items;
  JsonTexts keys;
  if (is_map) {
    const auto& entries = static_cast<const arrow::StructArray&>(*flat.items);
    items = entries.field(1);
    ARROW_ASSIGN_OR_RAISE(keys, SpellValues(entries.field(0), refuse_item));
    for (std::string& key : keys) {
      if (!key.starts_with('"')) key = ToJsonString(key);
    }
  }
  ARROW_ASSIGN_OR_RAISE(const JsonTexts values, SpellValues(items, refuse_item));
  JsonTexts texts(lists.length());
  for (int64_t i = 0; i < lists.length(); ++i) {
    if (lists.IsNull(i)) continue;
    texts[i] = is_map ? '{' : '[';
    for (int64_t item = flat.offsets[i]; item < flat.offsets[i + 1]; ++item) {
      AddToOpenJson(is_map ? keys[item] : std::string_view(), values[item], texts[i]);
    }
    texts[i] += is_map ? '}' : ']';
  }
  return texts;
}

Result<JsonTexts> SpellUnion(const arrow::Array& mixed, const RefuseValueAt& refuse) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<UnionMember> members, SplitUnion(mixed));
  JsonTexts texts(mixed.length());
  for (const UnionMember& member : members) {
    const auto refuse_value = [&](int64_t i, std::string_view cause) {
      return refuse(member.positions[i], cause);
    };
    ARROW_ASSIGN_OR_RAISE(JsonTexts values, SpellValues(member.values, refuse_value));
    for (size_t i = 0; i < values.size(); ++i) texts[member.positions[i]] = std::move(values[i]);
  }
  return texts;
}

Result<JsonTexts> SpellValues(const ArrayPtr& given, const RefuseValueAt& refuse) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, Unwrap(given));
  if (values->null_count() == values->length()) return JsonTexts(values->length());
  if (arrow::is_union(values->type_id())) return SpellUnion(*values, refuse);
  if (values->type_id() == arrow::Type::STRUCT) return SpellStructs(*values, refuse);
  if (arrow::is_nested(values->type_id())) return SpellListsOrMaps(*values, refuse);
  return SpellScalars(*values, refuse);
}

}  // namespace

Result<ArrayPtr> ToJson(const ArrayPtr& values, const RefuseValueAt& refuse) {
  ARROW_ASSIGN_OR_RAISE(const JsonTexts texts, SpellValues(values, refuse));
  arrow::LargeStringBuilder builder;
  for (const std::string& text : texts) {
    ARROW_RETURN_NOT_OK(text.empty() ? builder.AppendNull() : builder.Append(text));
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr storage, builder.Finish());
  return arrow::ExtensionType::WrapArray(arrow::extension::json(arrow::large_utf8()), storage);
}

}  // namespace pilum
