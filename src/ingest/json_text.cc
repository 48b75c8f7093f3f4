#include "ingest/json_text.h"

#include "base/json_scan.h"
#include "ingest/json_syntax.h"
#include "ingest/text.h"

namespace pilum {
namespace {

Status MalformedJson(std::string_view near) {
  return InvalidInput("the JSON is malformed near ", Quoted(near));
}

}  // namespace

char JsonKind(std::string_view value) {
  if (value.empty()) return 'n';
  if (value[0] == 't' || value[0] == 'f') return 'b';
  return std::string_view("{[\"n").find(value[0]) != std::string::npos ? value[0] : '0';
}

void AddJsonMember(std::string_view key, std::string_view value, std::string& record) {
  record.append(record.size() > 1 ? "," : "").append(key).append(":").append(value);
}

Result<std::vector<JsonPart>> JsonParts(std::string_view value) {
  const bool is_object = value.starts_with('{') && value.ends_with('}');
  if (!is_object && !(value.starts_with('[') && value.ends_with(']'))) return MalformedJson(value);
  std::vector<JsonPart> parts;
  std::string_view rest = value.substr(1);  // with the closing bracket
  // The reader does not look at what stands between two tokens.
  const auto take = [&](std::string_view mark, std::string_view token) {
    const size_t start = token.data() - rest.data();
    if (json::Trimmed(rest.substr(0, start)) != mark) return false;
    rest.remove_prefix(start + token.size());
    return true;
  };
  for (json::PartReader reader(value); reader.Next();) {
    const std::string_view comma = parts.empty() ? "" : ",";
    if (is_object && !(reader.key().starts_with('"') && take(comma, reader.key()))) break;
    if (!take(is_object ? ":" : comma, reader.value())) return MalformedJson(json::Trimmed(rest));
    parts.push_back({reader.key(), reader.value()});
  }
  rest = json::Trimmed(rest);
  if (rest.size() != 1) return MalformedJson(rest);
  return parts;
}

std::string_view FindJsonMember(const std::vector<JsonPart>& members, std::string_view name) {
  for (const JsonPart& member : members) {
    if (!member.key.empty() && member.name() == name) return member.value;
  }
  return {};
}

Result<std::string> JsonString(std::string_view value) {
  if (!value.starts_with('"') || !IsJsonText(value)) return MalformedJson(value);
  std::string scratch;
  return std::string(json::Unescape(value, scratch));
}

Result<std::string> JsonKey(const JsonPart& member) {
  if (member.key.find('\\') == std::string::npos) return std::string(member.name());
  return JsonString(member.key);
}

}  // namespace pilum
