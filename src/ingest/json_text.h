// Takes the JSON of a file apart. It checks no more than that takes: Arrow's parser reads and
// judges the values.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace pilum {

// '{', '[', '"', 'b' for a boolean, '0' for a number, or 'n' for null.
char JsonKind(std::string_view value);

struct JsonPart {
  std::string_view key;  // as written, in its quotes; empty for an item of an array
  std::string_view value;

  std::string_view name() const { return key.substr(1, key.size() - 2); }
};

// The members of an object, or the items of an array.
Result<std::vector<JsonPart>> JsonParts(std::string_view value);

// Empty if there is none.
std::string_view FindJsonMember(const std::vector<JsonPart>& members, std::string_view name);

Result<std::string> JsonString(std::string_view value);  // without its quotes and escapes
Result<std::string> JsonKey(const JsonPart& member);     // likewise

// `record` is an object that lacks its closing brace.
void AddJsonMember(std::string_view key, std::string_view value, std::string& record);

}  // namespace pilum
