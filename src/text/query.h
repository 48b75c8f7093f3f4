// What a query's text asks for. The only syntax is a pair of quotes, so no text is invalid.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/analyzer.h"

namespace pilum {

struct KeywordQuery {
  struct Term {
    std::string text;
    int64_t count = 0;  // a word that is there twice scores twice
    bool in_phrase = false;
  };
  struct PhraseWord {
    size_t term;
    uint32_t position;  // from the phrase's first

    bool operator==(const PhraseWord&) const = default;
    bool operator<(const PhraseWord& other) const {
      return term != other.term ? term < other.term : position < other.position;
    }
  };
  using Phrase = std::vector<PhraseWord>;  // in order, and not empty

  std::vector<Term> terms;
  std::vector<Phrase> phrases;  // a row must have each; none is repeated

  static Result<KeywordQuery> Parse(std::string_view text, const TextSettings& settings);
};

}  // namespace pilum
