#include <arrow/compute/api_aggregate.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/compute/exec.h>

#include <algorithm>
#include <array>
#include <limits>

#include "filter/casts.h"
#include "filter/common_type.h"
#include "filter/extension_types.h"
#include "filter/functions.h"
#include "filter/row_functions.h"

namespace pilum {
namespace {

namespace cp = arrow::compute;

bool IsFirstByte(char byte) { return (byte & 0xC0) != 0x80; }

int64_t CountCharacters(std::string_view text) { return std::ranges::count_if(text, IsFirstByte); }

size_t BytesOfFirst(std::string_view text, Int128 characters) {
  size_t size = 0;
  for (; size < text.size(); ++size) {
    if (IsFirstByte(text[size]) && characters-- <= 0) break;
  }
  return size;
}

// Arrow's slices have the same bounds in every row.
Result<Operand> Substring(const SqlCall& call) {
  return ComputeRows<arrow::LargeStringBuilder>(
      call.args, call.args[0].type, [side = call.variant](ArgumentRow row, auto& out) {
        std::string_view text = row.text(0);
        const Int128 number = row.integer(1);
        Int128 begin = 0;
        Int128 end = text.size();
        if (side == "left") {
          end = number < 0 ? CountCharacters(text) + number : number;
        } else if (side == "right") {
          begin = number < 0 ? -number : CountCharacters(text) - number;
        } else {
          begin = number - 1;
          if (row.size() > 2) end = begin + row.integer(2);
          if (row.size() > 2 && end < begin) return InvalidInput("substr got a negative length");
        }
        text = text.substr(0, BytesOfFirst(text, end));
        return out.Append(text.substr(BytesOfFirst(text, begin)));
      });
}

Result<Operand> CallWithPattern(const SqlCall& call) {
  ARROW_RETURN_NOT_OK(call.patterns.Add(call.text(1)));
  return CallArrow(std::string(call.variant).c_str(), {call.args[0]},
                   std::make_shared<cp::MatchSubstringOptions>(call.text(1)));
}

// Arrow's position is in bytes.
Result<Operand> Position(const SqlCall& call) {
  return Subexpression::Share({call.args[0]}, [&](const auto& text) -> Result<Operand> {
    ARROW_ASSIGN_OR_RAISE(const Operand at,
                          CallWithPattern({call.variant, {text[0], call.args[1]}, call.patterns}));
    return ComputeRows<arrow::Int64Builder>({text[0], at}, arrow::int32(), [](auto row, auto& out) {
      const int64_t bytes = row.integer(1);
      return out.Append(bytes < 0 ? 0 : CountCharacters(row.text(0).substr(0, bytes)) + 1);
    });
  });
}

Result<Operand> TrimText(const SqlCall& call) {
  const std::string characters = call.args.size() > 1 ? call.text(1) : " ";
  ARROW_RETURN_NOT_OK(call.patterns.Add(characters));
  return CallArrow(std::string(call.variant).c_str(), {call.args[0]},
                   std::make_shared<cp::TrimOptions>(characters));
}

Result<Operand> ReplaceText(const SqlCall& call) {
  const cp::ReplaceSubstringOptions options(call.text(1), call.text(2));
  ARROW_RETURN_NOT_OK(call.patterns.Add(options));
  if (options.pattern.empty()) return call.args[0];
  return Apply({call.args[0]}, call.args[0].type, [=](const auto& texts) -> Result<arrow::Datum> {
    if (options.replacement.size() > options.pattern.size()) {
      const cp::MatchSubstringOptions pattern(options.pattern);
      ARROW_ASSIGN_OR_RAISE(auto count, cp::CallFunction("count_substring", {texts[0]}, &pattern));
      ARROW_ASSIGN_OR_RAISE(count, cp::Sum(count, cp::ScalarAggregateOptions(true, 0)));
      const auto longer = static_cast<int64_t>(options.replacement.size() - options.pattern.size());
      ARROW_RETURN_NOT_OK(
          CheckTextGrowth(longer * count.template scalar_as<arrow::Int64Scalar>().value));
    }
    return cp::CallFunction("replace_substring", {texts[0]}, &options);
  });
}

Result<Operand> JoinTexts(const SqlCall& call) {
  const bool is_operator = call.variant == "||";
  std::vector<Operand> parts;
  for (const Operand& arg : call.args) {
    if (is_operator && arg.type->id() == arrow::Type::BOOL && !arg.loose) {
      return InvalidInput("|| joins strings; the logical operators are AND, OR and NOT");
    }
    const bool is_text = arrow::is_string(arg.type->id());
    ARROW_ASSIGN_OR_RAISE(parts.emplace_back(), is_text ? arg : SqlCast(arg, arrow::utf8()));
  }
  // Arrow drops a row whose parts are all skipped, so a null is replaced instead.
  parts.push_back(Literal(arrow::MakeScalar("")));  // between them
  ARROW_RETURN_NOT_OK(ToCommonType(parts));
  return CallArrow("binary_join_element_wise", parts,
                   std::make_shared<cp::JoinOptions>(is_operator ? cp::JoinOptions::EMIT_NULL
                                                                 : cp::JoinOptions::REPLACE));
}

Result<Operand> MatchRegex(const SqlCall& call) {
  const std::string flags = call.args.size() > 2 ? call.text(2) : "";
  if (flags.find_first_not_of("imsU") != std::string::npos) {
    return InvalidInput("the flags of a regular expression are i, m, s and U");
  }
  ARROW_RETURN_NOT_OK(call.patterns.AddRegex(call.text(1)));
  const auto options = std::make_shared<cp::MatchSubstringOptions>(
      flags.empty() ? call.text(1) : "(?" + flags + ")" + call.text(1));
  const auto trial = cp::CallFunction("match_substring_regex", {arrow::Datum("")}, options.get());
  if (!trial.ok()) {
    return InvalidInput(Printable(trial.status().message()));
  }
  return CallArrow("match_substring_regex", {call.args[0]}, options);
}

constexpr auto kTextFunctions = std::to_array<SqlFunction>({
    {"lower", "s", CallVariant, "utf8_lower"},
    {"upper", "s", CallVariant, "utf8_upper"},
    {"reverse", "s", CallVariant, "utf8_reverse"},
    {"length", "s", CallVariant, "utf8_length"},
    {"char_length", "s", CallVariant, "utf8_length"},
    {"character_length", "s", CallVariant, "utf8_length"},
    {"octet_length", "b", CallVariant, "binary_length"},
    {"starts_with", "bc", CallWithPattern, "starts_with"},
    {"ends_with", "bc", CallWithPattern, "ends_with"},
    {"contains", "bc", CallWithPattern, "match_substring"},
    {"strpos", "sc", Position, "find_substring"},
    {"substr", "si|i", Substring},
    {"substring", "si|i", Substring},
    {"left", "si", Substring, "left"},
    {"right", "si", Substring, "right"},
    {"trim", "s|c", TrimText, "utf8_trim"},
    {"btrim", "s|c", TrimText, "utf8_trim"},
    {"ltrim", "s|c", TrimText, "utf8_ltrim"},
    {"rtrim", "s|c", TrimText, "utf8_rtrim"},
    {"replace", "scc", ReplaceText},
    {"concat", "a*", JoinTexts},
    {"||", "aa", JoinTexts, "||"},
    {"regexp_like", "sc|c", MatchRegex},
    {"regexp_match", "sc|c", MatchRegex},
});

}  // namespace

std::span<const SqlFunction> TextFunctions() { return kTextFunctions; }

}  // namespace pilum
