// The shared state behind a Dataset.
#pragma once

#include "edit/new_rows.h"
#include "search/gauges.h"
#include "table/snapshot.h"

namespace pilum {

// Thread-safe.
class Handle {
 public:
  explicit Handle(SnapshotPtr snapshot) : snapshot_(std::move(snapshot)) {}

  SnapshotPtr snapshot() const;
  // The newest version, sharing this handle's caches. It does not move the handle.
  Result<SnapshotPtr> Latest() const;
  // The same, but it fails before any work is done if a commit through this handle would.
  Result<SnapshotPtr> LatestToWrite() const;
  // Moves forward, never back.
  void Advance(SnapshotPtr snapshot);
  // The same for the outcome of a write, which it passes on.
  Status AdvanceTo(const Result<SnapshotPtr>& made);
  Result<WriteCounts> AdvanceTo(const Result<Written>& written);

  Gauges& gauges() { return gauges_; }

 private:
  SnapshotPtr snapshot_;
  Gauges gauges_;
};

}  // namespace pilum
