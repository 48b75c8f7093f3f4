// A page of a part: a few neighbouring terms, and then their postings.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "store/store.h"
#include "text/postings.h"

namespace pilum {

class PageWriter {
 public:
  bool empty() const { return num_terms_ == 0; }
  bool full() const;

  void Add(std::string_view term, const Postings& postings);  // in order

  int64_t terms_size() const { return std::ssize(terms_); }
  std::string Finish();  // and start again

 private:
  int num_terms_ = 0;
  std::string last_term_;
  std::string terms_;
  std::string postings_;
};

// Where one term's postings are.
struct TermEntry {
  uint32_t num_docs = 0;  // 0 if there is no such term
  ByteRange docs;
  ByteRange positions;
};

// Reads the terms of a page in turn.
class PageReader {
 public:
  // `terms` lie at `offset` in their file, and are followed by 64 readable bytes.
  PageReader(std::span<const uint8_t> terms, int64_t offset);

  bool Next();  // false at the end, or where the bytes make no sense
  bool damaged() const { return damaged_; }

  std::string_view term() const { return {term_, term_size_}; }
  const TermEntry& entry() const { return entry_; }

 private:
  const uint8_t* at_;
  const uint8_t* end_;
  bool damaged_ = false;
  char term_[UINT8_MAX] = {};
  size_t term_size_ = 0;
  TermEntry entry_;
};

}  // namespace pilum
