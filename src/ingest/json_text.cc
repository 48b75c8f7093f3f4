#include "ingest/json_text.h"

#include <arrow/json/from_string.h>
#include <arrow/scalar.h>

#include "ingest/text.h"

namespace pilum {
namespace {

size_t EndOfJsonString(std::string_view text, size_t at) {
  for (++at; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (text[at] == '"') return at + 1;
  }
  return std::string_view::npos;
}

Status MalformedJson(std::string_view near) {
  return InvalidInput("the JSON is malformed near ", Quoted(near));
}

}  // namespace

size_t EndOfJsonValue(std::string_view text, size_t at) {
  if (text[at] == '"') return EndOfJsonString(text, at);
  if (text[at] != '{' && text[at] != '[') return text.find_first_of(",]} \t\r\n", at + 1);
  for (size_t depth = 0; at < text.size();) {
    const char c = text[at];
    if (c > '"' && c < '[') {  // the digits, points and commas that make up most of a file
      ++at;
      continue;
    }
    at = c == '"' ? EndOfJsonString(text, at) : at + 1;
    if (c == '{' || c == '[') ++depth;
    if ((c == '}' || c == ']') && --depth == 0) return at;
  }
  return std::string_view::npos;
}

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
  std::string_view rest = Trim(value.substr(1));  // with the closing bracket
  const auto take_value = [&](std::string_view& out) {
    const size_t end = rest.size() > 1 ? EndOfJsonValue(rest, 0) : rest.size();
    if (end >= rest.size()) return false;
    out = rest.substr(0, end);
    rest = Trim(rest.substr(end));
    return true;
  };
  const auto take = [&](char mark) {
    if (!rest.starts_with(mark)) return false;
    rest = Trim(rest.substr(1));
    return true;
  };
  while (rest.size() > 1) {
    if (!parts.empty() && !take(',')) return MalformedJson(rest);
    JsonPart& part = parts.emplace_back();
    if (is_object && !(rest.starts_with('"') && take_value(part.key) && take(':'))) {
      return MalformedJson(rest);
    }
    if (!take_value(part.value)) return MalformedJson(rest);
  }
  return parts;
}

std::string_view FindJsonMember(const std::vector<JsonPart>& members, std::string_view name) {
  for (const JsonPart& member : members) {
    if (!member.key.empty() && member.name() == name) return member.value;
  }
  return {};
}

Result<std::string> JsonString(std::string_view value) {
  if (!value.starts_with('"')) return MalformedJson(value);
  ARROW_ASSIGN_OR_RAISE(const auto scalar, arrow::json::ScalarFromJSONString(arrow::utf8(), value));
  return scalar->ToString();
}

Result<std::string> JsonKey(const JsonPart& member) {
  if (member.key.find('\\') == std::string::npos) return std::string(member.name());
  return JsonString(member.key);
}

std::string ToJsonString(std::string_view text) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string quoted = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) >= ' ' && c != '"' && c != '\\') {
      quoted += c;
    } else if (const size_t at = kEscaped.find(c); at != std::string::npos) {
      quoted += {'\\', kLetters[at]};
    } else {
      quoted += {'\\', 'u', '0', '0', kHex[c / 16], kHex[c % 16]};
    }
  }
  return quoted + '"';
}

}  // namespace pilum
