#include "ingest/json_shapes.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "base/json_scan.h"
#include "ingest/csv_names.h"
#include "ingest/formats.h"
#include "ingest/infer_schema.h"
#include "ingest/json_row.h"
#include "ingest/json_text.h"
#include "ingest/text.h"
#include "ingest/vector_text.h"

namespace pilum {
namespace {

using JsonPartList = std::vector<JsonPart>;

constexpr int kDeepestRecords = 4;  // objects around the array of records

// An array's text from its first item that is not null.
std::string_view FirstItem(std::string_view array) {
  if (!array.starts_with('[')) return {};
  array = Trim(array.substr(1));
  while (array.starts_with("null") || array.starts_with(',')) {
    array = Trim(array.substr(array[0] == ',' ? 1 : 4));
  }
  return array.starts_with(']') ? std::string_view() : array;
}

// Numbers in brackets, also inside a string.
bool StartsAsVector(std::string_view value) {
  const std::string_view item = FirstItem(value.substr(value.starts_with('"') ? 1 : 0));
  return !item.empty() && (item[0] == '-' || IsDecimalDigit(item[0]));
}

bool HoldsVectors(std::string_view array) {
  return StartsAsVector(FirstItem(array)) || StartsAsVector(FirstItem(FirstItem(array)));
}

template <typename Test>
bool AllParts(const JsonPartList& parts, Test test) {
  return std::all_of(parts.begin(), parts.end(), test);
}

template <typename Test>
bool AnyPart(const JsonPartList& parts, Test test) {
  return std::any_of(parts.begin(), parts.end(), test);
}

struct JsonColumn {
  std::string key;
  std::vector<std::string_view> cells;
};

JsonColumn ColumnOf(std::string key, const JsonPartList& parts, std::string_view JsonPart::*side) {
  JsonColumn column{std::move(key)};
  for (const JsonPart& part : parts) column.cells.push_back(part.*side);
  return column;
}

// The labels of the rows as a column, unless they only count the rows, as pandas' own do.
std::optional<JsonColumn> LabelColumn(const JsonPartList& rows, std::string_view JsonPart::*side,
                                      bool has_id) {
  size_t next = 0;
  bool counts = true;
  for (const JsonPart& row : rows) {
    const std::string number = std::to_string(next++);
    counts = counts && (row.*side == number || row.*side == json::ToString(number));
  }
  if (counts) return std::nullopt;
  return ColumnOf(has_id ? "\"index\"" : "\"id\"", rows, side);
}

Result<JsonTable> TableOfColumns(std::vector<JsonColumn> columns) {
  for (const JsonColumn& column : columns) {
    if (column.cells.size() == columns[0].cells.size()) continue;
    return InvalidInput("the column ", column.key, " has ", column.cells.size(), " rows, but ",
                        columns[0].key, " has ", columns[0].cells.size(),
                        "; if the object is one row, set format to 'jsonl'");
  }
  const size_t num_rows = columns[0].cells.size();
  return JsonTable{num_rows, [columns = std::move(columns)](size_t row) -> Result<std::string> {
                     std::string record = "{";
                     for (const JsonColumn& column : columns) {
                       AddJsonMember(column.key, column.cells[row], record);
                     }
                     return record + '}';
                   }};
}

// Puts a label first in each of the table's records.
JsonTable WithLabels(JsonTable table, std::optional<JsonColumn> labels) {
  if (!labels) return table;
  table.record = [record = table.record,
                  labels = std::move(*labels)](size_t row) -> Result<std::string> {
    ARROW_ASSIGN_OR_RAISE(const std::string rest, record(row));
    const std::string_view members = Trim(std::string_view(rest).substr(1));
    return Concat('{', labels.key, ':', labels.cells[row], members == "}" ? "" : ",", members);
  };
  return table;
}

// {"ids": [...], "embeddings": [[...], ...]}
Result<JsonTable> FromColumns(const JsonPartList& members) {
  std::vector<JsonColumn> columns;
  std::vector<std::string> skipped;
  for (const JsonPart& member : members) {
    JsonPartList items;
    if (member.value.starts_with('[')) {
      ARROW_ASSIGN_OR_RAISE(items, JsonParts(member.value));
    }
    // Chroma lists the columns that it gives.
    const bool lists_members = !items.empty() && member.name() == "included";
    if (!member.value.starts_with('[') || lists_members) {
      if (member.value != "null") skipped.push_back(Concat("the member ", Quoted(member.name())));
    } else {
      columns.push_back(ColumnOf(std::string(member.key), items, &JsonPart::value));
    }
  }
  ARROW_ASSIGN_OR_RAISE(JsonTable table, TableOfColumns(std::move(columns)));
  table.skipped = std::move(skipped);
  return table;
}

// {"columns": [...], "index": [...], "data": [[...], ...]}
Result<JsonTable> FromSplit(const JsonPartList& members) {
  ARROW_ASSIGN_OR_RAISE(const JsonPartList names, JsonParts(FindJsonMember(members, "columns")));
  ARROW_ASSIGN_OR_RAISE(const JsonPartList rows, JsonParts(FindJsonMember(members, "data")));
  const JsonTable table{
      rows.size(), [names, rows](size_t row) -> Result<std::string> {
        ARROW_ASSIGN_OR_RAISE(const JsonPartList cells, JsonParts(rows[row].value));
        if (cells.size() != names.size()) {
          return InvalidInput("row ", row, " has ", cells.size(), " values, but there are ",
                              names.size(), " columns");
        }
        std::string record = "{";
        for (size_t i = 0; i < cells.size(); ++i) {
          const std::string_view name = names[i].value;
          AddJsonMember(name.starts_with('"') ? std::string(name) : json::ToString(name),
                        cells[i].value, record);
        }
        return record + '}';
      }};
  if (FindJsonMember(members, "index").empty()) return table;
  ARROW_ASSIGN_OR_RAISE(const JsonPartList index, JsonParts(FindJsonMember(members, "index")));
  if (index.size() != rows.size()) return InvalidInput("the index and the data differ in length");
  const bool has_id = AnyPart(names, [](const JsonPart& name) { return name.value == "\"id\""; });
  return WithLabels(table, LabelColumn(index, &JsonPart::value, has_id));
}

struct FoundRecords {
  std::vector<std::pair<std::string, std::string_view>> arrays;  // with the path to each
  std::vector<std::string> skipped;
};

// Looks for arrays of objects that hold a vector, or that have a name for rows.
Status FindRecords(const JsonPartList& members, const std::string& above, int depth,
                   FoundRecords& found) {
  for (const JsonPart& member : members) {
    const std::string path = above + std::string(member.name());
    const std::string_view first = FirstItem(member.value);
    if (first.starts_with('{')) {
      const std::string_view record = first.substr(0, json::EndOfValue(first, 0));
      bool has_vector = false;
      for (size_t at = 0; !has_vector && (at = record.find('[', at)) != std::string::npos; ++at) {
        has_vector = StartsAsVector(record.substr(at));
      }
      if (has_vector || IsAmong(member.name(), "data rows records results")) {
        found.arrays.emplace_back(path, member.value);
        continue;
      }
    }
    const size_t before = found.arrays.size();
    const size_t skipped_before = found.skipped.size();
    if (member.value.starts_with('{') && depth < kDeepestRecords) {
      ARROW_ASSIGN_OR_RAISE(const JsonPartList inner, JsonParts(member.value));
      ARROW_RETURN_NOT_OK(FindRecords(inner, path + '.', depth + 1, found));
    }
    if (found.arrays.size() > before) continue;
    found.skipped.resize(skipped_before);
    if (member.value != "null") found.skipped.push_back(Concat("the member ", Quoted(path)));
  }
  return Status::OK();
}

JsonTable TableOfItems(const JsonPartList& items, const ImportOptions& options) {
  return {items.size(),
          [items, options](size_t row) { return AsJsonRecord(items[row].value, options); }};
}

Result<JsonTable> FromRecords(const FoundRecords& found, const ImportOptions& options) {
  if (found.arrays.size() > 1) {
    return InvalidInput("both ", Quoted(found.arrays[0].first), " and ",
                        Quoted(found.arrays[1].first),
                        " hold records; save each as a file of its own, or set format to 'jsonl' ",
                        "if the object is one row");
  }
  ARROW_ASSIGN_OR_RAISE(const JsonPartList items, JsonParts(found.arrays[0].second));
  JsonTable table = TableOfItems(items, options);
  table.skipped = found.skipped;
  return table;
}

// An object of objects is keyed by column and then by row, or the other way round. A column's
// values are of one kind. Nothing if it is no table.
Result<std::optional<JsonTable>> FromNested(const JsonPartList& members,
                                            const ImportOptions& options) {
  std::vector<JsonPartList> inner;
  std::map<std::string_view, char> kind_by_outer_key;
  std::map<std::string_view, char> kind_by_inner_key;
  bool outer_are_columns = true;
  bool inner_are_columns = true;
  for (const JsonPart& member : members) {
    ARROW_ASSIGN_OR_RAISE(inner.emplace_back(), JsonParts(member.value));
    if (inner.back().empty() || FindJsonMember(inner.back(), inner[0][0].name()).empty())
      return std::nullopt;
    outer_are_columns &=
        std::equal(inner[0].begin(), inner[0].end(), inner.back().begin(), inner.back().end(),
                   [](const JsonPart& a, const JsonPart& b) { return a.key == b.key; });
    for (const JsonPart& cell : inner.back()) {
      const char kind = JsonKind(cell.value);
      if (kind == 'n') continue;
      outer_are_columns &= kind_by_outer_key.emplace(member.key, kind).first->second == kind;
      inner_are_columns &= kind_by_inner_key.emplace(cell.key, kind).first->second == kind;
    }
  }
  if (outer_are_columns && inner_are_columns) {
    const auto is_name = [&](const JsonPart& part) { return IsKnownName(part.name(), options); };
    outer_are_columns = AnyPart(members, is_name);
    inner_are_columns = AnyPart(inner[0], is_name);
    if (outer_are_columns == inner_are_columns) {
      return InvalidInput("the object's keys may name columns or rows; save it as an array of ",
                          "records, or set format to 'jsonl' if it is one row");
    }
  }
  if (inner_are_columns) {
    return WithLabels(TableOfItems(members, options),
                      LabelColumn(members, &JsonPart::key, kind_by_inner_key.contains("\"id\"")));
  }
  if (!outer_are_columns) return std::nullopt;
  std::vector<JsonColumn> columns;
  for (size_t i = 0; i < members.size(); ++i) {
    columns.push_back(ColumnOf(std::string(members[i].key), inner[i], &JsonPart::value));
  }
  ARROW_ASSIGN_OR_RAISE(JsonTable table, TableOfColumns(std::move(columns)));
  return WithLabels(std::move(table),
                    LabelColumn(inner[0], &JsonPart::key, !FindJsonMember(members, "id").empty()));
}

bool IsFloatVector(const JsonPart& member) {
  return StartsAsVector(member.value) && HasFloatText(member.value);
}

// {"cat": [0.1, 0.2], "dog": [0.3, 0.4]}
bool AreVectorsByKey(const JsonPartList& members) {
  return std::count_if(members.begin(), members.end(), IsFloatVector) > 1 &&
         AllParts(members, [](const JsonPart& member) {
           return IsFloatVector(member) || member.value == "null";
         });
}

Result<JsonTable> FromVectorsByKey(const JsonPartList& members, const ImportOptions& options) {
  return TableOfColumns(
      {ColumnOf("\"id\"", members, &JsonPart::key),
       ColumnOf(json::ToString(DefaultVectorName(options)), members, &JsonPart::value)});
}

// A response may wrap rows by key in a member such as "vectors" or "embedding_dict".
Result<std::optional<JsonTable>> FromKeyedMember(const JsonPartList& members,
                                                 const ImportOptions& options) {
  for (const JsonPart& member : members) {
    const std::string_view name = member.name();
    if (!member.value.starts_with('{') || !(name == "vectors" || name.starts_with("embedding")))
      continue;
    ARROW_ASSIGN_OR_RAISE(const JsonPartList inner, JsonParts(member.value));
    std::optional<JsonTable> table;
    if (AreVectorsByKey(inner)) {
      ARROW_ASSIGN_OR_RAISE(table, FromVectorsByKey(inner, options));
    } else if (!inner.empty() &&
               AllParts(inner, [](const JsonPart& row) { return row.value.starts_with('{'); })) {
      ARROW_ASSIGN_OR_RAISE(table, FromNested(inner, options));
    }
    if (!table) continue;
    for (const JsonPart& other : members) {
      if (&other != &member) table->skipped.push_back(Concat("the member ", Quoted(other.name())));
    }
    return table;
  }
  return std::nullopt;
}

// Whether one member is the row's own vector, or is where `vector_column` leads to it.
bool IsOneRow(const JsonPartList& members, const ImportOptions& options) {
  const auto is_array = [](const JsonPart& member) { return member.value.starts_with('['); };
  const auto arrays = std::count_if(members.begin(), members.end(), is_array);
  const std::string path = options.vector_column.value_or("");
  return AnyPart(members, [&](const JsonPart& member) {
    const std::string name(member.name());
    if (path.starts_with(name + '.') || path.starts_with(name + '[')) return true;
    if (!IsVectorName(name) && name != path) return false;
    // Several vectors under a singular name, beside single values, are a multi-vector row.
    return StartsAsVector(member.value) || (HoldsVectors(member.value) && arrays == 1 &&
                                            members.size() > 1 && !name.ends_with('s'));
  });
}

}  // namespace

Result<JsonTable> TableInJsonObject(std::string_view object, const ImportOptions& options) {
  const JsonTable one_row = TableOfItems({{.value = object}}, options);
  ARROW_ASSIGN_OR_RAISE(JsonPartList members, JsonParts(object));
  const auto has_vector_name = [](const JsonPart& member) { return IsVectorName(member.name()); };
  if (AreVectorsByKey(members) && !AllParts(members, has_vector_name))
    return FromVectorsByKey(members, options);
  if (members.empty() || IsOneRow(members, options)) return one_row;
  if (FindJsonMember(members, "columns").starts_with('[') &&
      FindJsonMember(members, "data").starts_with('[')) {
    return FromSplit(members);
  }
  if (AllParts(members, [](const JsonPart& member) { return member.value.starts_with('{'); })) {
    FoundRecords found;
    ARROW_RETURN_NOT_OK(FindRecords(members, "", 0, found));
    ARROW_ASSIGN_OR_RAISE(auto table,
                          found.arrays.size() == 1 ? std::nullopt : FromNested(members, options));
    if (table) return std::move(*table);
  }
  // Cohere puts the vectors under the name of their type: {"embeddings": {"float": [[...]]}}.
  for (JsonPart& member : members) {
    if (!has_vector_name(member) || !member.value.starts_with('{')) continue;
    ARROW_ASSIGN_OR_RAISE(const JsonPartList inner, JsonParts(member.value));
    if (inner.size() == 1 && HoldsVectors(inner[0].value)) member.value = inner[0].value;
  }
  if (AnyPart(members, [](const JsonPart& member) { return HoldsVectors(member.value); })) {
    return FromColumns(members);
  }
  FoundRecords found;
  ARROW_RETURN_NOT_OK(FindRecords(members, "", 0, found));
  const bool all_arrays =
      AllParts(members, [](const JsonPart& member) { return member.value.starts_with('['); });
  if (!found.arrays.empty() && (all_arrays || !AnyPart(members, IsFloatVector)))
    return FromRecords(found, options);
  if (all_arrays && members.size() > 1) return FromColumns(members);
  ARROW_ASSIGN_OR_RAISE(auto wrapped, AnyPart(members, IsFloatVector)
                                          ? std::nullopt
                                          : FromKeyedMember(members, options));
  return std::move(wrapped).value_or(one_row);
}

}  // namespace pilum
