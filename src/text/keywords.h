// Keyword search: the rows of a version that score best for a text.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/best_rows.h"
#include "text/view.h"

namespace pilum {

// Thread-safe.
class KeywordSearch {
 public:
  // Without `columns` it takes those that have an inverted index, or else the only column of
  // strings, or the one that is named "text".
  static Result<KeywordSearch> Make(const Snapshot& snapshot, std::vector<std::string> columns,
                                    bool indexed_only);

  // The k best of the `allowed` rows, which are live, that have any term and every phrase. A row
  // has the best of its columns' scores.
  Result<std::vector<ScoredRow>> Run(std::string_view text, int64_t k, const RowSet& allowed) const;

  std::vector<std::string> Warnings() const;

 private:
  std::vector<std::shared_ptr<const TextView>> views_;
};

}  // namespace pilum
