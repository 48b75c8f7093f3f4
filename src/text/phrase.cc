#include "text/phrase.h"

#include <algorithm>
#include <map>

#include "base/interrupt.h"

namespace pilum {
namespace {

constexpr int64_t kTriesPerPoll = 1024;

class PhraseFinder {
 public:
  PhraseFinder(const TextPart& part, const KeywordQuery::Phrase& phrase,
               std::span<const Postings> postings) {
    std::map<std::pair<uint32_t, size_t>, std::vector<uint32_t>> by_rarity;
    for (const auto& [term, position] : phrase)
      by_rarity[{postings[term].num_docs, term}].push_back(position);
    terms_.reserve(by_rarity.size());
    for (auto& [key, offsets] : by_rarity)
      terms_.push_back({{postings[key.second], part.num_docs()}, std::move(offsets)});
  }

  bool damaged() const {
    return std::ranges::any_of(terms_, [](const Term& term) { return term.cursor.damaged(); });
  }

  // `doc` if it has every term. Else a later document, before which none has.
  Doc Align(Doc doc) {
    for (Term& term : terms_) {
      if (const Doc next = term.cursor.Seek(doc); next != doc) return next;
    }
    return doc;
  }

  // For the document that was aligned.
  Result<bool> HasPhrase() {
    if (terms_.size() == 1 && terms_[0].offsets.size() == 1) return true;
    for (Term& term : terms_) {
      if (term.cursor.count() < term.offsets.size()) return false;
      term.cursor.ReadPositions(term.positions);
    }
    int64_t tries = 0;
    for (const int64_t position : terms_[0].positions) {
      if (StartsAt(position - terms_[0].offsets[0])) return true;
      if (++tries % kTriesPerPoll == 0) ARROW_RETURN_NOT_OK(CheckInterrupt());
    }
    return false;
  }

 private:
  struct Term {
    PostingsCursor cursor;
    std::vector<uint32_t> offsets;  // where the phrase has it
    std::vector<uint32_t> positions;
  };

  bool StartsAt(int64_t start) const {
    for (const Term& term : terms_) {
      for (const uint32_t offset : term.offsets) {
        if (!std::binary_search(term.positions.begin(), term.positions.end(), start + offset))
          return false;
      }
    }
    return true;
  }

  std::vector<Term> terms_;  // rarest first
};

}  // namespace

Status KeepWithPhrase(const TextPart& part, const KeywordQuery::Phrase& phrase,
                      std::span<const Postings> postings, std::optional<std::vector<Doc>>& docs) {
  PhraseFinder finder(part, phrase, postings);
  std::vector<Doc> kept;
  int64_t tries = 0;
  for (Doc doc = 0; doc != kNoDoc;) {
    if (++tries % kTriesPerPoll == 0) ARROW_RETURN_NOT_OK(CheckInterrupt());
    if (docs) {
      const auto next = std::ranges::lower_bound(*docs, doc);
      if (next == docs->end()) break;
      doc = *next;
    }
    if (const Doc aligned = finder.Align(doc); aligned != doc) {
      doc = aligned;
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(const bool has_phrase, finder.HasPhrase());
    if (has_phrase) kept.push_back(doc);
    ++doc;
  }
  docs = std::move(kept);
  return finder.damaged() ? part.Damaged() : Status::OK();
}

}  // namespace pilum
