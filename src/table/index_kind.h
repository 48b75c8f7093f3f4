// The interface of an index. Names, commits, conflicts and retries are the same for every kind, and
// are in index_life.h; a kind only reads rows and writes its own files.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pilum/index.h"
#include "pilum/resources.h"
#include "store/new_files.h"
#include "table/snapshot.h"

namespace pilum {

// What to build. A kind reads the options that are meant for it.
struct IndexRequest {
  std::string column;
  std::optional<std::string> name;  // always set by the time that a kind sees it
  bool replace = false;
  IndexOptions vector;
  std::optional<IndexModel> model;
  ScalarIndexOptions scalar;
};

// Where a kind does its work.
struct IndexJob {
  const SnapshotPtr& snapshot;
  const Resources& resources;
  NewFiles& new_files;  // gets every file that is written; they go unless the commit lands
};

struct IndexRevision {
  OptimizeReport report;              // its action, reason, loss ratio and rows rewritten
  std::optional<IndexRecord> record;  // nothing if no file was written
};

// How far an index is behind its rows.
struct IndexBacklog {
  int64_t indexed = 0;
  int64_t unindexed = 0;
  int64_t deleted = 0;      // rows that Optimize would attend to
  bool is_overdue = false;  // it has work to do whatever the rows are
  double loss_ratio = 1;
};

// Stateless. To add one, list it in maintain/index_kinds.cc.
class IndexKind {
 public:
  virtual ~IndexKind() = default;

  virtual IndexFamily family() const = 0;
  // The values of ScalarIndexOptions::index_type that it builds, in capitals.
  virtual std::vector<std::string> scalar_types() const { return {}; }

  // The spelling of a request's column in names and lists, if it may have several.
  virtual Result<std::string> SpellColumn(const Snapshot&, const std::string& column) const {
    return column;
  }

  // Indexes all live rows. The record needs no name.
  virtual Result<IndexRecord> Build(const IndexJob& job, const IndexRequest& request) const = 0;

  // Covers the new rows, and merges or repairs as far as that pays. If the options ask to merge all
  // segments, the result must hold no trace of a deleted row: erasure relies on it.
  virtual Result<IndexRevision> Optimize(const IndexJob& job, const IndexRecord& record,
                                         const OptimizeOptions& options) const = 0;

  // It is asked after every few writes, so it must be quick.
  virtual Result<IndexBacklog> Backlog(const Snapshot& snapshot,
                                       const IndexRecord& record) const = 0;

  virtual Result<IndexStats> Stats(const Snapshot& snapshot, const IndexRecord& record) const = 0;

  // Reads all of the index, which also verifies it.
  virtual Status Prewarm(const Snapshot& snapshot, const IndexRecord& record) const = 0;

  // If queries of this handle have opened `old`, does for its successor what they would do first.
  virtual Status Prepare(const Snapshot&, const IndexRecord& /*old*/,
                         const IndexRecord& /*successor*/) const {
    return Status::OK();
  }

  // On object storage, loads the metadata that the first query would have to wait for.
  virtual Status Preload(const Snapshot&, const IndexRecord&) const { return Status::OK(); }
};

}  // namespace pilum
