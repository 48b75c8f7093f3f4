// A place in a column that an index can hold: the column itself, or a path of keys into it.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "filter/syntax.h"

namespace pilum {

// A struct's field goes by its position, which outlasts a new name and new fields.
struct PathStep {
  int field = -1;
  std::string key;  // of JSON or of a map, if `field` is -1

  bool operator==(const PathStep&) const = default;
};

struct ColumnPath {
  int column = 0;  // in the schema
  std::vector<PathStep> steps;
  std::shared_ptr<arrow::DataType> type;  // of the values at its end
  bool loose = false;                     // as in Operand

  // Goes on to `path['key']`, as MemberOf does. False if the type has no such member.
  bool Enter(const std::string& key, bool any_case = false);
};

// The place that a node reads, if it is a column, a path of constant keys, or json_get of those.
std::optional<ColumnPath> PathOf(const Node& node, const arrow::Schema& schema);

// The same for a call of any of the json_get functions, before it converts the value.
std::optional<ColumnPath> PathOfJsonGet(const Node& call, const arrow::Schema& schema);

// Reads a path such as meta.author['first name']. InvalidInput if it is none.
Result<ColumnPath> ParseColumnPath(const std::string& text, const arrow::Schema& schema);

// The key of each step, or nothing if they do not fit a column of this type.
std::optional<std::vector<std::string>> KeysOfSteps(const std::shared_ptr<arrow::DataType>& type,
                                                    std::span<const PathStep> steps);

// The reverse. The result's `column` is not set.
std::optional<ColumnPath> PathOfKeys(const std::shared_ptr<arrow::DataType>& type,
                                     std::span<const std::string> keys);

// The column's name, or the path as ParseColumnPath reads it.
std::string SpellPath(const arrow::Field& column, std::span<const PathStep> steps);

}  // namespace pilum
