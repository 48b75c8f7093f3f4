// Given rows as they are stored: with the values that they lack, from the rows that they replace.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "edit/given_rows.h"

namespace pilum {

// A given row, and the stored one that goes with it or -1.
struct RowPair {
  int64_t row = 0;
  RowId stored = -1;

  bool operator==(const RowPair&) const = default;
  bool operator<(const RowPair& other) const {
    return std::pair(row, stored) < std::pair(other.row, other.stored);
  }
};

// Both sides of some pairs, row by row.
struct PairedRows {
  std::span<const RowPair> pairs;
  BatchPtr given;
  BatchPtr stored;  // only the columns that were asked for
};

// Reads as many of the first `pairs` as are put together at a time, and at least one.
Result<PairedRows> ReadPairs(const GivenRows& given, const Snapshot& latest,
                             std::span<const RowPair> pairs,
                             const std::vector<std::string>& stored_columns);

// Which stored row a given one replaces is known only at the commit, and may change with each lost
// race. Only the pairs that are new are then written, so that quick writers cannot starve a large
// upsert.
class FilledRows {
 public:
  // They follow the rows that `out` has. `first_row` numbers the given ones in messages.
  FilledRows(const GivenRows& given, RowFiles& out, int64_t first_row)
      : given_(given), out_(out), first_row_(first_row) {}

  // Writes a row for each pair that has none yet. Without a stored row it takes nulls, which is
  // InvalidInput where a column allows none. `pairs` ascend. Returns the positions in `out` of the
  // rows of earlier calls that are no longer wanted.
  Result<std::vector<int64_t>> Write(const Snapshot& latest, std::span<const RowPair> pairs);

 private:
  Status WriteNew(const Snapshot& latest, std::span<const RowPair> pairs);
  Result<BatchPtr> Fill(const PairedRows& rows) const;

  const GivenRows& given_;
  RowFiles& out_;
  int64_t first_row_;
  std::vector<std::pair<RowPair, int64_t>> written_;  // sorted, with their positions
};

}  // namespace pilum
