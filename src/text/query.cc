#include "text/query.h"

#include <algorithm>
#include <unordered_map>

#include "text/words.h"

namespace pilum {
namespace {

struct QueryPiece {
  std::string_view text;
  bool is_quoted;
};

// Editors and phones turn straight quotes into the others.
bool IsQuote(char32_t code) { return code == U'"' || code == U'“' || code == U'”' || code == U'„'; }

// A quote that is never closed is just punctuation, and so is one that would open after a digit,
// where it stands for inches.
std::vector<QueryPiece> SplitAtQuotes(std::string_view text) {
  std::vector<QueryPiece> pieces;
  const char* const end = text.data() + text.size();
  const char* start = text.data();
  bool is_open = false;
  char32_t before = ' ';
  for (const char* at = start; at < end;) {
    const char* here = at;
    const char32_t code = NextChar(at);
    if (IsQuote(code) && (is_open || before < '0' || before > '9')) {
      pieces.push_back({{start, here}, is_open});
      is_open = !is_open;
      start = at;
    }
    before = code;
  }
  pieces.push_back({{start, end}, false});
  return pieces;
}

}  // namespace

Result<KeywordQuery> KeywordQuery::Parse(std::string_view text, const TextSettings& settings) {
  ARROW_ASSIGN_OR_RAISE(const auto normalized, NormalizeTexts({&text, 1}));
  ARROW_ASSIGN_OR_RAISE(Analyzer analyzer, Analyzer::Make(settings));
  KeywordQuery query;
  std::unordered_map<std::string, size_t> numbers;
  for (const QueryPiece& piece : SplitAtQuotes(text)) {
    Phrase phrase;
    uint32_t first = 0;
    ForEachWord(piece.text, WordsOf::kQuery, [&](std::string_view word, uint32_t position) {
      const std::string& term = analyzer.TermOf(word);
      if (term.empty()) return;
      const size_t number = numbers.emplace(term, numbers.size()).first->second;
      if (number == query.terms.size()) query.terms.push_back({term});
      ++query.terms[number].count;
      if (!piece.is_quoted) return;
      query.terms[number].in_phrase = true;
      if (phrase.empty()) first = position;
      phrase.push_back({number, position - first});
    });
    if (!phrase.empty()) query.phrases.push_back(std::move(phrase));
  }
  std::sort(query.phrases.begin(), query.phrases.end());
  query.phrases.erase(std::unique(query.phrases.begin(), query.phrases.end()), query.phrases.end());
  return query;
}

}  // namespace pilum
