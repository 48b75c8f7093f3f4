// A part: the inverted index of up to a few million consecutive rows. The limit on its size bounds
// the memory of a build, and lets its documents and offsets be 32-bit numbers.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/row_set.h"
#include "store/checked_file.h"
#include "text/page.h"

namespace pilum {

// Immutable once made, and then thread-safe.
struct TextPart {
  RowSet rows;               // those that were live; the n-th is document n
  int64_t num_texts = 0;     // rows that are not null
  int64_t total_length = 0;  // of all texts, in terms

  // For each document, packed: 0 if it is null, else one more than its length.
  ByteRange lengths;
  int length_bits = 0;

  std::vector<std::string> first_terms;  // of each page
  std::vector<ByteRange> pages;          // where the terms of each are

  // The bytes are in a file of an index, or else in `memory`.
  std::shared_ptr<const CheckedFile> file;
  Mapping memory;

  Doc num_docs() const { return static_cast<Doc>(rows.count()); }
  // The terms of the only page that can have `term`; empty if none can.
  ByteRange PageOf(std::string_view term) const;
  Status Damaged() const;
};

using TextPartPtr = std::shared_ptr<const TextPart>;

// Reads ranges of any parts in one round trip. The bytes are valid while it and the parts live.
class PartReads {
 public:
  // Makes the next Run point `out` at the bytes of the range.
  void Add(const TextPart& part, ByteRange range, std::span<const uint8_t>& out);
  Status Run();

  int64_t bytes() const { return bytes_; }  // of all runs

 private:
  std::vector<FileRange> ranges_;
  std::vector<std::span<const uint8_t>*> targets_;
  Pins pins_;
  int64_t bytes_ = 0;
};

// Reads and decodes all of a part.
Status VerifyPart(const TextPart& part);

}  // namespace pilum
