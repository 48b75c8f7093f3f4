// Finds the best rows of one part, by MaxScore (Turtle and Flood, 1995) with a bound for each block
// of postings (Ding and Suel, 2011).
//
// It goes through the documents in windows. In each, the terms whose bounds together cannot reach
// the k-th best score so far are optional: a row with none of the others is out. So only the other
// terms' postings are read in full, and the optional ones are looked up for the rows that are left.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "text/best_rows.h"
#include "text/bm25.h"
#include "text/part.h"

namespace pilum {

struct PartQuery {
  const TextPart& part;
  std::span<const uint8_t> lengths;
  const Bm25& bm25;
  std::span<const Postings> postings;  // by term
  std::span<const float> weights;      // by term; 0 if no live row has it
  const RowSet& allowed;
  std::optional<std::vector<Doc>> docs;  // if set, only these are scored; ascending
};

// Returns how many postings it scored.
Result<int64_t> RankPart(const PartQuery& query, BestRows& best);

}  // namespace pilum
