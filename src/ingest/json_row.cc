#include "ingest/json_row.h"

#include <arrow/type.h>

#include <algorithm>
#include <vector>

#include "filter/extension_types.h"
#include "ingest/formats.h"
#include "ingest/json_text.h"
#include "ingest/text.h"

namespace pilum {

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
    AddJsonMember(ToJsonString(DefaultVectorName(options)), item, record);
  } else if (item != "null") {
    for (size_t i = 0; i < cells.size(); ++i) {
      const auto& names = options.column_names;
      AddJsonMember(ToJsonString(i < names.size() ? names[i] : Concat("column_", i)),
                    cells[i].value, record);
    }
  }
  return record + '}';
}

Result<std::string> WithObjectsAsStored(std::string record, const ImportOptions& options) {
  const auto& stored_fields = StoredFields(options);
  const auto holds_objects = [](const auto& field) {
    return IsJson(*field->type()) || field->type()->id() == arrow::Type::MAP;
  };
  if (options.text_columns.empty() &&
      std::none_of(stored_fields.begin(), stored_fields.end(), holds_objects))
    return record;
  ARROW_ASSIGN_OR_RAISE(const std::vector<JsonPart> members, JsonParts(record));
  std::string respelled = "{";
  for (const JsonPart& member : members) {
    const std::string name(member.name());
    const TypePtr stored = StoredType(options, name);
    const bool as_text = (stored && IsJson(*stored)) || IsKeptAsText(options, name);
    std::string value(member.value);
    if (as_text && JsonKind(value) != '"' && JsonKind(value) != 'n') {
      std::replace_if(value.begin(), value.end(), IsBlank, ' ');
      value = ToJsonString(value);
    } else if (stored && stored->id() == arrow::Type::MAP && JsonKind(value) == '{') {
      ARROW_ASSIGN_OR_RAISE(const std::vector<JsonPart> entries, JsonParts(member.value));
      value = "[";
      for (const JsonPart& entry : entries) {
        value += Concat(value.size() > 1 ? "," : "", R"({"key":)", entry.key, R"(,"value":)",
                        entry.value, '}');
      }
      value += ']';
    }
    AddJsonMember(member.key, value, respelled);
  }
  return respelled + '}';
}

}  // namespace pilum
