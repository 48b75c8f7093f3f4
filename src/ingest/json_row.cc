#include "ingest/json_row.h"

#include <arrow/type.h>

#include <algorithm>
#include <vector>

#include "base/json_scan.h"
#include "filter/extension_types.h"
#include "ingest/formats.h"
#include "ingest/json_text.h"
#include "ingest/list_rows.h"
#include "ingest/text.h"

namespace pilum {
namespace {

// Whether the type has JSON or a map at any depth.
bool HoldsObjects(const arrow::DataType& type) {
  return IsJson(type) || type.id() == arrow::Type::MAP ||
         std::ranges::any_of(type.fields(), [](const auto& f) { return HoldsObjects(*f->type()); });
}

std::string AsJsonInString(std::string_view value) {
  std::string text(value);
  if (JsonKind(value) == '"' || JsonKind(value) == 'n') return text;
  std::replace_if(text.begin(), text.end(), IsBlank, ' ');
  return json::ToString(text);
}

Result<std::string> RespelledFor(const TypePtr& stored, std::string_view value) {
  if (stored == nullptr || !HoldsObjects(*stored)) return std::string(value);
  if (IsJson(*stored)) return AsJsonInString(value);
  if (JsonKind(value) != (IsAnyList(*stored) ? '[' : '{')) return std::string(value);
  ARROW_ASSIGN_OR_RAISE(const std::vector<JsonPart> parts, JsonParts(value));
  const auto* structs = dynamic_cast<const arrow::StructType*>(stored.get());
  const auto* map = dynamic_cast<const arrow::MapType*>(stored.get());
  std::string text = structs ? "{" : "[";
  for (const JsonPart& part : parts) {
    auto field = structs ? nullptr : map ? map->item_field() : stored->field(0);
    if (structs) {
      ARROW_ASSIGN_OR_RAISE(const std::string key, JsonKey(part));
      field = structs->GetFieldByName(key);
    }
    ARROW_ASSIGN_OR_RAISE(std::string inner,
                          RespelledFor(field ? field->type() : nullptr, part.value));
    if (map) inner = Concat(R"({"key":)", part.key, R"(,"value":)", inner, '}');
    text.append(text.size() > 1 ? "," : "");
    if (structs) text.append(part.key).append(":");
    text += inner;
  }
  return text + (structs ? '}' : ']');
}

}  // namespace

Result<std::string> AsJsonRecord(std::string_view item, const ImportOptions& options) {
  if (item.starts_with('{')) return std::string(item);
  std::vector<JsonPart> cells = {{.value = item}};
  if (item.starts_with('[')) {
    ARROW_ASSIGN_OR_RAISE(cells, JsonParts(item));
  }
  const auto all_are = [&](char kind) {
    return std::all_of(cells.begin(), cells.end(), [&](const JsonPart& cell) {
      return JsonKind(cell.value) == kind || cell.value == "null";
    });
  };
  std::string record = "{";
  if (item.starts_with('[') && (all_are('0') || all_are('['))) {
    AddJsonMember(json::ToString(DefaultVectorName(options)), item, record);
  } else if (item != "null") {
    for (size_t i = 0; i < cells.size(); ++i) {
      const auto& names = options.column_names;
      AddJsonMember(json::ToString(i < names.size() ? names[i] : Concat("column_", i)),
                    cells[i].value, record);
    }
  }
  return record + '}';
}

Result<std::string> WithObjectsAsStored(std::string record, const ImportOptions& options,
                                        const std::set<std::string>& json_columns) {
  const auto holds_objects = [](const auto& field) { return HoldsObjects(*field->type()); };
  if (options.text_columns.empty() && json_columns.empty() &&
      std::ranges::none_of(StoredFields(options), holds_objects))
    return record;
  ARROW_ASSIGN_OR_RAISE(const std::vector<JsonPart> members, JsonParts(record));
  std::string respelled = "{";
  for (const JsonPart& member : members) {
    ARROW_ASSIGN_OR_RAISE(const std::string name, JsonKey(member));
    const bool as_text = json_columns.contains(name) || IsKeptAsText(options, name);
    ARROW_ASSIGN_OR_RAISE(const std::string value,
                          as_text ? AsJsonInString(member.value)
                                  : RespelledFor(StoredType(options, name), member.value));
    AddJsonMember(member.key, value, respelled);
  }
  return respelled + '}';
}

}  // namespace pilum
