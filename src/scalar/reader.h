// A scalar index, opened for one version.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "scalar/segment.h"
#include "table/snapshot.h"

namespace pilum {

// Its segments cover the row ids below end_row_id(), in order and without gaps. The files of its
// record are the directory and the blocks of each segment in turn. Thread-safe.
class ScalarIndex {
 public:
  // Cached.
  static Result<std::shared_ptr<const ScalarIndex>> Open(const Snapshot& snapshot,
                                                         const IndexRecord& record);

  int column() const { return column_; }  // in the schema
  const std::vector<std::shared_ptr<const ScalarSegment>>& segments() const { return segments_; }
  std::vector<Coverage> Coverages() const;
  RowId end_row_id() const { return end_row_id_; }
  const RowSet& unindexed_rows() const { return unindexed_rows_; }  // live ones

  // An upper bound on the size of Find's result. It reads nothing.
  int64_t EstimateRows(const KeySet& keys) const;

  // The indexed rows that have one of `keys`, including rows deleted since.
  Result<RowSet> Find(const KeySet& keys) const;

 private:
  static Result<std::shared_ptr<const ScalarIndex>> Load(const Snapshot& snapshot,
                                                         const IndexRecord& record);

  int column_ = 0;
  std::vector<std::shared_ptr<const ScalarSegment>> segments_;
  RowId end_row_id_ = 0;
  RowSet unindexed_rows_;
};

}  // namespace pilum
