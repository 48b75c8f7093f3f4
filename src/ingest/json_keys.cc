#include "ingest/json_keys.h"

#include <arrow/type.h>

#include <algorithm>
#include <vector>

#include "ingest/formats.h"
#include "ingest/infer_schema.h"
#include "ingest/json_text.h"
#include "ingest/list_rows.h"
#include "ingest/text.h"
#include "ingest/widen.h"

namespace pilum {

Status CheckKeysAreColumns(int64_t num_columns, int64_t most_in_a_row,
                           const ImportOptions& options) {
  const int64_t usual = std::max<int64_t>(most_in_a_row, std::ssize(StoredFields(options)));
  if (num_columns <= usual + kMaxOptionalColumns) return Status::OK();
  return InvalidInput("each key of a row is a column, and the rows have over ", kMaxOptionalColumns,
                      " more keys than any one of them; put keys that vary under one, as in ",
                      R"({"id": 1, "metadata": {...}})");
}

Status JsonKeys::Add(const JsonBlock& block) {
  for (size_t i = 0; i < block.ends.size(); ++i) {
    Status added = AddRecord(block.Record(i));
    if (added.ok()) added = CheckKeysAreColumns(std::ssize(columns_), most_in_a_row_, options_);
    if (!added.ok()) return InvalidInput(block.PlaceOf(i), ": ", added.message());
  }
  return Status::OK();
}

Status JsonKeys::AddRecord(std::string_view record) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<JsonPart> members, JsonParts(record));
  most_in_a_row_ = std::max<int64_t>(most_in_a_row_, std::ssize(members));
  for (const JsonPart& member : members) {
    ARROW_ASSIGN_OR_RAISE(const std::string name, JsonKey(member));
    const auto [entry, is_new] = columns_.try_emplace(name);
    Column& column = entry->second;
    if (is_new) {
      column.stored = StoredType(options_, name);
      const std::string path = options_.vector_column.value_or("");
      column.has_vectors = path.starts_with(name + '.') || path.starts_with(name + '[');
    }
    if (member.value.starts_with('"') || member.value.find('{') == std::string::npos) continue;
    has_objects_ = true;
    ARROW_RETURN_NOT_OK(AddValue(member.value, {column.stored.get()}, column.shape, column));
  }
  return Status::OK();
}

Status JsonKeys::AddValue(std::string_view value, const Place& place, Shape& shape,
                          Column& column) {
  const char kind = JsonKind(value);
  const bool is_map = place.stored && place.stored->id() == arrow::Type::MAP;
  if (kind == 'n' || is_map || column.needs_json) return Status::OK();
  if (shape.kind == 'n') shape.kind = kind;
  if (kind == '0' && value.find_first_of(".eE") != std::string::npos) {
    shape.has_fraction = true;
  } else if (kind == '0' && value.size() > 15) {
    constexpr int64_t kExact = int64_t{1} << 53;
    const auto integer = ParsePlainInteger(value);
    shape.has_huge_integer |= !integer || *integer > kExact || *integer < -kExact;
    column.needs_json = !integer && AllDigits(value.substr(1));
  }
  const bool unlike = kind != shape.kind || (shape.has_fraction && shape.has_huge_integer);
  column.needs_json |= (unlike && place.under_key) || place.depth > kMaxStructDepth;
  if (kind == '{') return AddObject(value, place, shape, column);
  if (kind != '[') return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const std::vector<JsonPart> items, JsonParts(value));
  if (shape.items == nullptr) shape.items = std::make_unique<Shape>();
  const bool is_list = place.stored && IsAnyList(*place.stored);
  const Place inner{is_list ? &ItemType(*place.stored) : nullptr, place.depth + 1, place.under_key};
  for (const JsonPart& item : items) {
    ARROW_RETURN_NOT_OK(AddValue(item.value, inner, *shape.items, column));
  }
  return Status::OK();
}

Status JsonKeys::AddObject(std::string_view object, const Place& place, Shape& shape,
                           Column& column) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<JsonPart> members, JsonParts(object));
  const auto* stored = dynamic_cast<const arrow::StructType*>(place.stored);
  ++shape.num_objects;
  column.num_members += std::ssize(members);
  for (const JsonPart& member : members) {
    ARROW_ASSIGN_OR_RAISE(const std::string key, JsonKey(member));
    const auto field = stored ? stored->GetFieldByName(key) : nullptr;
    std::unique_ptr<Shape>& inner = shape.members[key];
    if (inner == nullptr) {
      inner = std::make_unique<Shape>();
      ++column.num_fields;
      column.num_new_fields += field == nullptr ? 1 : 0;
      column.needs_json |= column.num_new_fields > kMaxDenseFields;
      column.has_vectors |= IsVectorName(key);
    }
    const Place within{field ? field->type().get() : nullptr, place.depth + 1, true};
    ARROW_RETURN_NOT_OK(AddValue(member.value, within, *inner, column));
  }
  return Status::OK();
}

// How many members the objects would have if none lacked a key.
double JsonKeys::CountSlots(const Shape& shape) {
  double slots = static_cast<double>(shape.num_objects) * static_cast<double>(shape.members.size());
  for (const auto& member : shape.members) slots += CountSlots(*member.second);
  return slots + (shape.items ? CountSlots(*shape.items) : 0);
}

std::set<std::string> JsonKeys::JsonColumns() const {
  std::set<std::string> names;
  for (const auto& [name, column] : columns_) {
    // A vector is found, and moved out, only in a struct.
    const double filled_share = column.has_vectors ? 1
                                                   : static_cast<double>(column.num_members) /
                                                         std::max(CountSlots(column.shape), 1.0);
    if (column.needs_json ||
        (column.num_new_fields > 0 && IsTooWide(column.num_fields, filled_share))) {
      names.insert(name);
    }
  }
  return names;
}

}  // namespace pilum
