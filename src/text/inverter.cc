// A run has, for each term in order: a byte of length, the term, and then as varints the number of
// its occurrences, and for each the step to its document and its position.
#include "text/inverter.h"

#include <algorithm>
#include <utility>

#include "filter/keys.h"
#include "text/words.h"

namespace pilum {

size_t Inverter::Vocabulary::bytes() const {
  return term_of_word.bytes() + number_of_term.bytes() + terms.capacity() * sizeof(std::string);
}

uint32_t Inverter::NumberOf(std::string_view word) {
  return vocabulary_.term_of_word.Find(word, [&] {
    const std::string& term = analyzer_.TermOf(word);
    if (term.empty()) return kStopWord;
    return vocabulary_.number_of_term.Find(term, [&] {
      vocabulary_.terms.push_back(term);
      return static_cast<uint32_t>(vocabulary_.terms.size() - 1);
    });
  });
}

std::vector<uint32_t> Inverter::SortedTerms(std::span<const uint32_t> counts) const {
  const std::vector<std::string>& terms = vocabulary_.terms;
  std::vector<std::pair<uint64_t, uint32_t>> keyed;
  for (uint32_t term = 0; term < counts.size(); ++term) {
    if (counts[term] > 0) keyed.emplace_back(LeadingWord(terms[term]), term);
  }
  std::sort(keyed.begin(), keyed.end(), [&](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : terms[a.second] < terms[b.second];
  });
  std::vector<uint32_t> order(keyed.size());
  for (size_t i = 0; i < keyed.size(); ++i) order[i] = keyed[i].second;
  return order;
}

Result<std::string> Inverter::Invert(std::vector<std::string_view> texts, Doc first_doc,
                                     std::span<uint32_t> lengths) {
  if (vocabulary_.bytes() > vocabulary_bytes_) vocabulary_ = {};
  ARROW_ASSIGN_OR_RAISE(const auto normalized, NormalizeTexts(texts));
  found_.clear();
  std::vector<uint32_t> ends(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    uint32_t length = 0;
    uint32_t counted = UINT32_MAX;  // a character and the pair that it begins count once
    ForEachWord(texts[i], WordsOf::kRow, [&](std::string_view word, uint32_t position) {
      const uint32_t term = NumberOf(word);
      if (term == kStopWord) return;
      found_.push_back({term, position});
      length += std::exchange(counted, position) != position ? 1 : 0;
    });
    lengths[i] += length;
    ends[i] = static_cast<uint32_t>(found_.size());
  }

  // A counting sort: `places` holds each term's count, then its start, and in the end its end.
  std::vector<uint32_t> places(vocabulary_.terms.size());
  for (const Occurrence& occurrence : found_) ++places[occurrence.term_or_doc];
  const std::vector<uint32_t> order = SortedTerms(places);
  uint32_t start = 0;
  for (const uint32_t term : order) start += std::exchange(places[term], start);
  sorted_.resize(found_.size());
  for (uint32_t i = 0, at = 0; i < ends.size(); ++i) {
    for (; at < ends[i]; ++at)
      sorted_[places[found_[at].term_or_doc]++] = {first_doc + i, found_[at].position};
  }

  std::string run;
  uint32_t at = 0;
  for (const uint32_t term : order) {
    run += static_cast<char>(vocabulary_.terms[term].size());
    run += vocabulary_.terms[term];
    AppendVarint(places[term] - at, run);
    for (Doc doc = 0; at < places[term]; doc = sorted_[at++].term_or_doc) {
      AppendVarint(sorted_[at].term_or_doc - doc, run);
      AppendVarint(sorted_[at].position, run);
    }
  }
  run.shrink_to_fit();
  return run;
}

void RunReader::MoveTermTo(PostingsWriter& writer) {
  const uint8_t* at = at_ + 1 + *at_;
  Doc doc = 0;
  for (uint32_t left = ReadVarint(at); left > 0; --left) {
    doc += ReadVarint(at);
    writer.Add(doc, ReadVarint(at));
  }
  at_ = at;
}

}  // namespace pilum
