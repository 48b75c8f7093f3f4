#include "ingest/vector_text.h"

#include <algorithm>

#include "ingest/text.h"

namespace pilum {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

char CloserOf(std::string_view text) {
  if (text.starts_with('[')) return ']';
  if (text.starts_with('{')) return '}';
  return text.starts_with('(') ? ')' : '\0';
}

// Takes [...] out of array([...], dtype=float32) or tensor([...]).
std::string_view WithoutCall(std::string_view text) {
  if (!text.starts_with("array([") && !text.starts_with("tensor([")) return text;
  const size_t open = text.find('[');
  const size_t close = text.rfind(']');
  return close == kNowhere || !text.ends_with(')') ? text : text.substr(open, close - open + 1);
}

Status AddValue(std::string_view word, char decimal, VectorValues& out) {
  auto value = ParseDouble(word, decimal);
  if (!value && word.starts_with("np.") && word.ends_with(')') && word.find('(') != kNowhere) {
    const size_t open = word.find('(');
    value = ParseDouble(word.substr(open + 1, word.size() - open - 2), decimal);
  }
  if (value) {
    out.values.push_back(*value);
  } else if (IsNullWord(word)) {
    out.AddMissing();
  } else if (word.find("...") != kNowhere || word.find("\xe2\x80\xa6") != kNowhere) {
    return InvalidInput("the vector is a printout shortened with '...', so values are lost; ",
                        "export it in full, for example with tolist()");
  } else {
    return InvalidInput("the vector has ", Quoted(word), ", which is not a number");
  }
  return Status::OK();
}

Status ParseValues(std::string_view body, VectorValues& out) {
  const char decimal = HasDecimalCommas(body) ? ',' : '.';
  const auto separates = [&](size_t i) {
    if (body[i] != ',') return body[i] == ';';
    return decimal == '.' || i + 1 == body.size() || !IsDecimalDigit(body[i + 1]);
  };
  bool after_value = false;
  for (size_t i = 0; i < body.size();) {
    if (IsBlank(body[i])) {
      ++i;
    } else if (separates(i)) {
      if (!after_value) out.AddMissing();
      after_value = false;
      ++i;
    } else {
      const size_t begin = i;
      while (i < body.size() && !IsBlank(body[i]) && !separates(i)) ++i;
      ARROW_RETURN_NOT_OK(AddValue(body.substr(begin, i - begin), decimal, out));
      after_value = true;
    }
  }
  out.EndVector();
  return Status::OK();
}

Status Unclosed(std::string_view text) {
  if (text.ends_with("...")) {
    return InvalidInput("the vector is a printout shortened with '...', so values are lost");
  }
  return InvalidInput("the vector ", Quoted(text), " has no closing bracket");
}

Status ParseList(std::string_view body, VectorValues& out) {
  while (!body.empty()) {
    if (CloserOf(body) == '\0') {
      if (body.starts_with("...")) return Unclosed("...");
      return InvalidInput("a list of vectors has ", Quoted(body), " between them");
    }
    const size_t close = body.find(CloserOf(body));
    if (close == kNowhere) return Unclosed(body);
    ARROW_RETURN_NOT_OK(ParseValues(Trim(body.substr(1, close - 1)), out));
    body = Trim(body.substr(close + 1));
    if (body.starts_with(',') || body.starts_with(';')) body = Trim(body.substr(1));
  }
  return Status::OK();
}

}  // namespace

bool HasDecimalCommas(std::string_view body) {
  if (body.find('.') != kNowhere) return false;
  if (body.find(';') != kNowhere) return true;
  int in_word = 0;
  bool any = false;
  bool spaced = false;
  for (size_t i = 1; i + 1 < body.size(); ++i) {
    if (IsBlank(body[i])) {
      in_word = 0;
      spaced = true;
    } else if (body[i] == ',' && IsDecimalDigit(body[i - 1]) && IsDecimalDigit(body[i + 1])) {
      if (++in_word > 1) return false;
      any = true;
    }
  }
  return any && spaced;
}

int VectorTextDepth(std::string_view text) {
  text = WithoutCall(text);
  if (CloserOf(text) == '\0' || !(text.ends_with(CloserOf(text)) || text.ends_with("...")))
    return 0;
  text = Trim(text.substr(1));
  const int depth = CloserOf(text) == '\0' ? 1 : 2;
  if (depth == 2) text = Trim(text.substr(1));
  const size_t end = std::min(text.find_first_of(" \t\r\n,;]})"), text.size());
  const std::string_view word = text.substr(0, end);
  const bool numeric = word.empty() || word.starts_with("np.") || ParseDouble(word, '.');
  return numeric ? depth : 0;
}

bool IsVectorText(std::string_view text) {
  constexpr size_t kLongText = 200;  // a fault in these is left to be refused by its line
  if (VectorTextDepth(text) == 0) return false;
  if (text.size() > kLongText || text.find("...") != kNowhere) return true;
  VectorValues parsed;
  return ParseVectorText(text, parsed).ok() && parsed.values.size() > parsed.missing.size();
}

bool HasFloatText(std::string_view text) {
  return text.find_first_of(".eEnN") != kNowhere || HasDecimalCommas(text);
}

Status ParseVectorText(std::string_view text, VectorValues& out) {
  text = WithoutCall(Trim(text));
  if (CloserOf(text) == '\0') return ParseValues(text, out);
  if (!text.ends_with(CloserOf(text))) return Unclosed(text);
  const std::string_view body = Trim(text.substr(1, text.size() - 2));
  return CloserOf(body) == '\0' ? ParseValues(body, out) : ParseList(body, out);
}

}  // namespace pilum
