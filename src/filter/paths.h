// Steps into structs, maps, lists and JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "filter/operand.h"

namespace pilum {

// One step of a path into JSON. It may apply to objects, to arrays or to both.
struct JsonStep {
  std::optional<std::string> key;
  std::optional<int64_t> index;  // from 0, or from -1 at the end
  bool any_case = false;  // if no key is spelled just so, the first that differs only in case
  char every = 0;         // '{' for all members of an object, '[' for all items of an array
};

// Reads a JSONPath such as $.tags[0]. It is in json_functions.cc.
Result<std::vector<JsonStep>> ParseJsonPath(const std::string& text);

// The JSON at the end of a path, or null if there is none. Several values are joined in an array.
// JSON's own null is null too, unless `keep_null`.
Operand FollowPath(const Operand& parent, std::span<const JsonStep> path, bool keep_null);

Operand StructField(const Operand& parent, int field);

// The position of a struct's field, or -1. `any_case` is as in JsonStep.
int FindMember(const arrow::DataType& type, const std::string& key, bool any_case);

// `parent['key']`, which is loose, and null where the parent has no such key. `any_case` is as
// in JsonStep, for structs and JSON.
Result<Operand> MemberOf(const Operand& parent, const Constant& key, bool any_case = false);

// `list[position]`, from 1, or from -1 at the end. Null if it is out of range.
Result<Operand> ItemOf(const Operand& list, const Operand& position);

// A loose operand as a list, which is null where it is something else. Any other is left as it is.
Operand AsList(const Operand& operand);

}  // namespace pilum
