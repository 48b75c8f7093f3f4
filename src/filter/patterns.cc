#include "filter/patterns.h"

#include <arrow/compute/api_scalar.h>

#include <algorithm>
#include <string>
#include <utility>

namespace pilum {
namespace {

namespace cp = arrow::compute;

// A pattern as a regular expression, and as plain text if that can stand for it.
struct LikePattern {
  std::string regex;
  std::string text;
  bool any_before = false;
  bool any_after = false;
  bool is_text = true;  // it is `text`, with at most a % on each side

  void AddAny() {
    regex += ".*";
    (text.empty() ? any_before : any_after) = true;
  }

  void AddByte(char byte) {
    if (std::string_view("\\.+*?()|[]{}^$").find(byte) != std::string_view::npos) regex += '\\';
    regex += byte;
    text += byte;
    is_text = is_text && !any_after;
  }
};

Result<LikePattern> ReadLikePattern(std::string_view pattern, std::string_view escape) {
  LikePattern like;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (!escape.empty() && pattern.substr(i).starts_with(escape)) {
      i += escape.size();
      if (i == pattern.size()) return InvalidInput("the pattern ends with its escape character");
      like.AddByte(pattern[i]);
    } else if (pattern[i] == '%') {
      like.AddAny();
    } else if (pattern[i] == '_') {
      like.regex += '.';
      like.is_text = false;
    } else {
      like.AddByte(pattern[i]);
    }
  }
  return like;
}

template <typename Options>
size_t PatternSize(const cp::FunctionOptions& options) {
  if (std::string_view(options.type_name()) != Options::kTypeName) return 0;
  return static_cast<const Options&>(options).pattern.size();
}

Status CheckPatternSizes(size_t one, size_t all) {
  if (one > kMaxPatternBytes) {
    return InvalidInput("a pattern is ", one, " bytes long, and the limit is ", kMaxPatternBytes);
  }
  if (all <= kMaxFilterPatternBytes) return Status::OK();
  return InvalidInput("its patterns together are longer than the limit of ", kMaxFilterPatternBytes,
                      " bytes");
}

}  // namespace

Status PatternBudget::Add(std::string_view pattern) {
  bytes_ += pattern.size();
  return CheckPatternSizes(pattern.size(), bytes_);
}

Status PatternBudget::Add(const cp::FunctionOptions& options) {
  const size_t size = PatternSize<cp::MatchSubstringOptions>(options) +
                      PatternSize<cp::ReplaceSubstringOptions>(options) +
                      PatternSize<cp::SplitPatternOptions>(options) +
                      PatternSize<cp::ExtractRegexOptions>(options) +
                      PatternSize<cp::ExtractRegexSpanOptions>(options);
  bytes_ += size;
  return CheckPatternSizes(size, bytes_);
}

// Arrow's match_like has a fixed escape character, and misreads one that is itself escaped.
Result<cp::Expression> MatchLike(cp::Expression text, std::string_view pattern,
                                 std::string_view escape, bool ignore_case) {
  const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
  if (std::count_if(escape.begin(), escape.end(), starts_character) > 1) {
    return InvalidInput("ESCAPE takes one character");
  }
  ARROW_ASSIGN_OR_RAISE(const LikePattern like, ReadLikePattern(pattern, escape));
  if (!like.is_text || ignore_case || (!like.any_before && !like.any_after)) {
    return cp::call("match_substring_regex", {std::move(text)},
                    cp::MatchSubstringOptions("(?s)^" + like.regex + "$", ignore_case));
  }
  const char* function = like.any_after ? "starts_with" : "ends_with";
  if (like.any_before && like.any_after) function = "match_substring";
  return cp::call(function, {std::move(text)}, cp::MatchSubstringOptions(like.text));
}

}  // namespace pilum
