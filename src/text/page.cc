#include "text/page.h"

#include <algorithm>

namespace pilum {

bool PageWriter::full() const {
  // More terms make a smaller directory, and a longer way to each term.
  constexpr int kPageTerms = 48;
  constexpr size_t kPagePostingsBytes = size_t{256} << 10;
  return num_terms_ >= kPageTerms || postings_.size() >= kPagePostingsBytes;
}

void PageWriter::Add(std::string_view term, const Postings& postings) {
  const size_t shared = std::ranges::mismatch(term, last_term_).in1 - term.begin();
  terms_ += {static_cast<char>(shared), static_cast<char>(term.size() - shared)};
  terms_ += term.substr(shared);
  AppendVarint(postings.num_docs, terms_);
  for (const std::span<const uint8_t> bytes : {postings.docs, postings.positions}) {
    AppendVarint(static_cast<uint32_t>(bytes.size()), terms_);
    postings_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  last_term_ = term;
  ++num_terms_;
}

std::string PageWriter::Finish() {
  std::string page = std::move(postings_.insert(0, terms_));
  *this = {};
  return page;
}

PageReader::PageReader(std::span<const uint8_t> terms, int64_t offset)
    : at_(terms.data()), end_(terms.data() + terms.size()) {
  entry_.positions.offset = offset + std::ssize(terms);
}

bool PageReader::Next() {
  if (at_ == end_ || damaged_) return false;
  const size_t shared = at_[0];
  const size_t added = at_[1];
  damaged_ = shared > term_size_ || shared + added > sizeof(term_) ||
             2 + added > static_cast<size_t>(end_ - at_);
  if (damaged_) return false;
  std::copy_n(at_ + 2, added, term_ + shared);
  term_size_ = shared + added;
  at_ += 2 + added;
  entry_.num_docs = ReadVarint(at_);
  entry_.docs = {entry_.positions.offset + entry_.positions.size, ReadVarint(at_)};
  entry_.positions = {entry_.docs.offset + entry_.docs.size, ReadVarint(at_)};
  damaged_ = at_ > end_;
  return !damaged_;
}

}  // namespace pilum
