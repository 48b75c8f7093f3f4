// A scalar index, opened for one version.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "scalar/entries.h"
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

  const std::string& name() const { return name_; }
  const IndexedValues& values() const { return values_; }
  const std::vector<std::shared_ptr<const ScalarSegment>>& segments() const { return segments_; }
  std::vector<Coverage> Coverages() const;
  RowId end_row_id() const { return end_row_id_; }
  const RowSet& unindexed_rows() const { return unindexed_rows_; }  // live ones

  // About how many entries Find goes through. It reads nothing.
  int64_t EstimateRows(const KeySet& keys) const;

  // The indexed rows that have one of `keys`, including rows deleted since. It adds what it reads
  // to `bytes`. The rows with any key at all, which IS NULL needs, are read once and then kept.
  Result<RowSet> Find(const Snapshot& snapshot, const KeySet& keys, int64_t& bytes) const;

 private:
  static Result<std::shared_ptr<const ScalarIndex>> Load(const Snapshot& snapshot,
                                                         const IndexRecord& record);

  std::string name_;
  IndexedValues values_;
  std::vector<FileRef> directories_;  // of the segments
  std::vector<std::shared_ptr<const ScalarSegment>> segments_;
  RowId end_row_id_ = 0;
  RowSet unindexed_rows_;
};

}  // namespace pilum
