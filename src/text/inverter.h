// The first half of a build: some texts become a run, which lists their words by term.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/analyzer.h"
#include "text/postings.h"
#include "text/word_table.h"

namespace pilum {

// For one thread. It remembers the term of each word, so that few words are stemmed twice.
class Inverter {
 public:
  // It forgets the words once they take more than `vocabulary_bytes`.
  Inverter(Analyzer analyzer, size_t vocabulary_bytes)
      : analyzer_(std::move(analyzer)), vocabulary_bytes_(vocabulary_bytes) {}

  // The texts are the documents from `first_doc` on. Adds the length of each to `lengths`.
  Result<std::string> Invert(std::vector<std::string_view> texts, Doc first_doc,
                             std::span<uint32_t> lengths);

 private:
  static constexpr uint32_t kStopWord = UINT32_MAX;

  struct Vocabulary {
    WordTable term_of_word;
    WordTable number_of_term;
    std::vector<std::string> terms;
    size_t bytes() const;
  };
  struct Occurrence {
    uint32_t term_or_doc;  // the first as they are found, the second once sorted by term
    uint32_t position;
  };

  uint32_t NumberOf(std::string_view word);
  std::vector<uint32_t> SortedTerms(std::span<const uint32_t> counts) const;

  Analyzer analyzer_;
  size_t vocabulary_bytes_;
  Vocabulary vocabulary_;
  std::vector<Occurrence> found_;
  std::vector<Occurrence> sorted_;
};

// Reads a run term by term. Runs never leave the process that made them.
class RunReader {
 public:
  explicit RunReader(std::span<const uint8_t> run)
      : at_(run.data()), end_(run.data() + run.size()) {}

  bool done() const { return at_ == end_; }
  std::string_view term() const { return {reinterpret_cast<const char*>(at_ + 1), *at_}; }
  void MoveTermTo(PostingsWriter& writer);

 private:
  const uint8_t* at_;
  const uint8_t* end_;
};

}  // namespace pilum
