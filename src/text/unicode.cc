#include "text/unicode.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/initialize.h>
#include <arrow/util/utf8.h>

#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

namespace pilum {
namespace {

using CharRange = std::pair<char32_t, char32_t>;  // first and last

// Thai, Lao, Myanmar, Khmer, Hangul, kana and Han. Korean has spaces, but joins particles to words.
constexpr CharRange kUnspacedChars[] = {
    {0x0E00, 0x0EFF}, {0x1000, 0x109F}, {0x1100, 0x11FF}, {0x1780, 0x17FF}, {0x3005, 0x3007},
    {0x3040, 0x31FF}, {0x3400, 0x9FFF}, {0xAC00, 0xD7FF}, {0xF900, 0xFAFF}, {0x20000, 0x323AF}};
// The soft hyphen, Arabic's lengthening stroke, joiners, direction marks and variation selectors.
constexpr CharRange kIgnoredChars[] = {{0x00AD, 0x00AD}, {0x034F, 0x034F},  {0x0640, 0x0640},
                                       {0x200C, 0x200F}, {0x2060, 0x2060},  {0xFE00, 0xFE0F},
                                       {0xFEFF, 0xFEFF}, {0xE0100, 0xE01EF}};
// Fractions, and signs such as ™ and №. Their normal forms would join the word beside them.
constexpr CharRange kSpelledSigns[] = {
    {0x00BC, 0x00BE}, {0x2116, 0x2116}, {0x2120, 0x2122}, {0x2150, 0x215F}};
// The only letters whose normal forms are marks.
constexpr CharRange kHalfWidthVoicing[] = {{0xFF9E, 0xFF9F}};
constexpr CharRange kAccentedChars[] = {{0x00C0, 0x024F}, {0x0370, 0x03FF}, {0x1E00, 0x1FFF}};
// Also the vowel points of Hebrew and Arabic, which most writers leave out.
constexpr CharRange kLooseAccents[] = {
    {0x0300, 0x036F}, {0x0591, 0x05C7}, {0x064B, 0x0652}, {0x0670, 0x0670}};
constexpr CharRange kSurrogates[] = {{0xD800, 0xDFFF}};
constexpr char32_t kLettersEnd = 0x323B0;  // no script lies beyond

bool IsAmong(std::span<const CharRange> ranges, char32_t code) {
  return std::ranges::any_of(
      ranges, [code](CharRange range) { return code >= range.first && code <= range.second; });
}

bool IsAscii(std::string_view text) {
  uint8_t bits = 0;
  for (const char c : text) bits |= static_cast<uint8_t>(c);
  return bits < 0x80;
}

Result<arrow::Datum> ToNormalForm(const arrow::Datum& texts,
                                  arrow::compute::Utf8NormalizeOptions::Form form) {
  const arrow::compute::Utf8NormalizeOptions options(form);
  return arrow::compute::CallFunction("utf8_normalize", {texts}, &options);
}

// One string for each character.
Result<std::shared_ptr<arrow::Array>> SpellChars(std::span<const char32_t> codes) {
  arrow::StringBuilder builder;
  for (const char32_t code : codes) {
    ARROW_ASSIGN_OR_RAISE(const std::string text,
                          arrow::util::WideStringToUTF8({static_cast<wchar_t>(code)}));
    ARROW_RETURN_NOT_OK(builder.Append(text));
  }
  return builder.Finish();
}

struct CharTables {
  std::vector<CharClass> classes = std::vector(kLettersEnd, CharClass::kSeparator);
  std::vector<bool> is_letter = std::vector<bool>(kLettersEnd);
  // Those here have no decomposition, or are Cyrillic, where other marks make letters of their own.
  std::unordered_map<char32_t, std::string> unaccented = {
      {U'æ', "ae"}, {U'ð', "d"}, {U'ø', "o"}, {U'đ', "d"}, {U'ł', "l"}, {U'œ', "oe"}, {U'ё', "е"}};

  Status FillClasses() {
    std::vector<char32_t> codes;
    for (char32_t code = 0x80; code < kLettersEnd; ++code) {
      if (!IsAmong(kSurrogates, code)) codes.push_back(code);
    }
    ARROW_ASSIGN_OR_RAISE(const auto chars, SpellChars(codes));
    const arrow::compute::MatchSubstringOptions pattern(R"(^[\pL\pN\pM])");
    ARROW_ASSIGN_OR_RAISE(const auto found,
                          arrow::compute::CallFunction("match_substring_regex", {chars}, &pattern));
    const arrow::BooleanArray is_word(found.array());
    ARROW_ASSIGN_OR_RAISE(const auto alpha, arrow::compute::CallFunction("utf8_is_alpha", {chars}));
    const arrow::BooleanArray is_alpha(alpha.array());
    for (int64_t i = 0; i < is_word.length(); ++i) {
      const char32_t code = codes[i];
      is_letter[code] = is_alpha.Value(i) && !IsAmong(kHalfWidthVoicing, code);
      if (is_word.Value(i))
        classes[code] = IsAmong(kUnspacedChars, code) ? CharClass::kUnspaced : CharClass::kWord;
      if (IsAmong(kIgnoredChars, code)) classes[code] = CharClass::kIgnored;
    }
    return Status::OK();
  }

  Status FillAccents() {
    std::vector<char32_t> codes;
    for (const auto& [first, last] : kAccentedChars) {
      for (char32_t code = first; code <= last; ++code) codes.push_back(code);
    }
    ARROW_ASSIGN_OR_RAISE(const auto chars, SpellChars(codes));
    ARROW_ASSIGN_OR_RAISE(const auto split,
                          ToNormalForm(chars, arrow::compute::Utf8NormalizeOptions::NFD));
    const arrow::StringArray parts(split.array());
    for (int64_t i = 0; i < parts.length(); ++i) {
      const std::string_view text = parts.GetView(i);
      const char* rest = text.data();
      const auto base = unaccented.find(NextChar(rest));
      if (rest == text.data() + text.size()) continue;
      unaccented.emplace(codes[i],
                         base == unaccented.end() ? std::string(text.data(), rest) : base->second);
    }
    return Status::OK();
  }
};

// Made when the first text beyond ASCII comes, and never freed: threads may outlive main.
const Result<CharTables>& TheCharTables() {
  static const auto* tables = new Result<CharTables>([]() -> Result<CharTables> {
    arrow::util::InitializeUTF8();
    ARROW_RETURN_NOT_OK(arrow::compute::Initialize());
    CharTables made;
    ARROW_RETURN_NOT_OK(made.FillClasses());
    ARROW_RETURN_NOT_OK(made.FillAccents());
    return made;
  }());
  return *tables;
}

// Sets spelled signs apart, and bounds the runs of marks, which normalizing sorts in quadratic
// time. As in the Stream-Safe Text Format of Unicode's annex 15, a joiner goes after each 30.
std::string PrepareToNormalize(std::string_view text) {
  constexpr int kLongestRun = 30;
  const std::vector<bool>& is_letter = TheCharTables()->is_letter;
  std::string prepared;
  const char* copied = text.data();
  const char* const end = copied + text.size();
  int run = 0;
  for (const char* at = copied; at < end;) {
    const char* start = at;
    const char32_t code = NextChar(at);
    if (code < 0x80 || code >= kLettersEnd || is_letter[code]) {
      run = 0;
    } else if (IsAmong(kSpelledSigns, code)) {
      prepared.append(std::exchange(copied, at), start).append(" ").append(start, at).append(" ");
    } else if (++run > kLongestRun) {
      prepared.append(std::exchange(copied, start), start).append("\u034F");
      run = 1;
    }
  }
  prepared.append(copied, end);
  return prepared;
}

}  // namespace

Result<std::shared_ptr<arrow::Array>> NormalizeTexts(std::span<std::string_view> texts) {
  std::vector<std::string_view*> others;
  for (std::string_view& text : texts) {
    if (!IsAscii(text)) others.push_back(&text);
  }
  if (others.empty()) return nullptr;
  ARROW_RETURN_NOT_OK(TheCharTables().status());
  arrow::LargeStringBuilder builder;
  for (const std::string_view* text : others) {
    if (arrow::util::ValidateUTF8(*text)) {
      ARROW_RETURN_NOT_OK(builder.Append(PrepareToNormalize(*text)));
      continue;
    }
    std::string ascii(*text);
    std::ranges::replace_if(
        ascii, [](char c) { return static_cast<uint8_t>(c) >= 0x80; }, ' ');
    ARROW_RETURN_NOT_OK(builder.Append(ascii));
  }
  ARROW_ASSIGN_OR_RAISE(arrow::Datum values, builder.Finish());
  ARROW_ASSIGN_OR_RAISE(values, ToNormalForm(values, arrow::compute::Utf8NormalizeOptions::NFKC));
  // The way through capitals joins letters that have two lower cases, such as sigma.
  ARROW_ASSIGN_OR_RAISE(values, arrow::compute::CallFunction("utf8_upper", {values}));
  ARROW_ASSIGN_OR_RAISE(values, arrow::compute::CallFunction("utf8_lower", {values}));
  const auto normal = values.array_as<arrow::LargeStringArray>();
  for (int64_t i = 0; i < normal->length(); ++i) *others[i] = normal->GetView(i);
  return normal;
}

CharClass ClassOfChar(char32_t code) {
  if (code < kLettersEnd) return TheCharTables()->classes[code];
  return IsAmong(kIgnoredChars, code) ? CharClass::kIgnored : CharClass::kSeparator;
}

void AppendFolded(std::string_view word, std::string& out) {
  for (const char* at = word.data(); at < word.data() + word.size();) {
    const char* start = at;
    const char32_t code = NextChar(at);
    if (code < 0x80) {
      out += static_cast<char>(code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code);
    } else if (code == U'ß') {
      out += "ss";
    } else if (ClassOfChar(code) != CharClass::kIgnored) {
      out.append(start, at);
    }
  }
}

std::string WithoutAccents(std::string_view word) {
  if (IsAscii(word)) return std::string(word);
  const auto& unaccented = TheCharTables()->unaccented;
  std::string plain;
  for (const char* at = word.data(); at < word.data() + word.size();) {
    const char* start = at;
    const char32_t code = NextChar(at);
    if (const auto found = unaccented.find(code); found != unaccented.end()) {
      plain += found->second;
    } else if (!IsAmong(kLooseAccents, code)) {
      plain.append(start, at);
    }
  }
  return plain;
}

}  // namespace pilum
