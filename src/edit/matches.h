// Which rows match in each later version of one epoch, while the columns stay the same. Rows never
// change, so a retry looks only at the new ones, and quick writers cannot starve a slow search.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "pilum/filter.h"
#include "scalar/key_lookup.h"
#include "table/snapshot.h"

namespace pilum {

class FilterMatches {
 public:
  explicit FilterMatches(const Filter& filter) : filter_(filter) {}

  Result<RowSet> In(const Snapshot& latest);
  // Whether the last result would be another with the `added` rows, and without the `deleted` ones.
  Result<bool> IsAffectedBy(const Snapshot& added, const RowSet& deleted) const;

 private:
  const Filter& filter_;
  RowSet matches_;
  std::optional<RowId> seen_;  // the rows below it
};

class KeyMatches {
 public:
  explicit KeyMatches(std::unique_ptr<KeyTable> keys) : keys_(std::move(keys)) {}

  const KeyTable& keys() const { return *keys_; }
  const std::vector<KeyMatch>& matches() const { return matches_; }  // by id

  Status FindIn(const Snapshot& latest);
  Result<bool> IsAffectedBy(const Snapshot& added, const RowSet& deleted);

 private:
  std::unique_ptr<KeyTable> keys_;
  std::vector<KeyMatch> matches_;
  RowId seen_ = 0;
};

// An empty filter is far more often a slip than a wish to delete everything.
Status CheckDeleteFilter(const Filter& filter);

}  // namespace pilum
