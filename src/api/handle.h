// The shared state behind a Dataset.
#pragma once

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
  // Moves forward, never back.
  void Advance(SnapshotPtr snapshot);

  Gauges& gauges() { return gauges_; }

 private:
  SnapshotPtr snapshot_;
  Gauges gauges_;
};

}  // namespace pilum
