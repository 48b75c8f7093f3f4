// The build plan cut into steps that the user schedules: segments are built, merged and committed.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ivf/partition_table.h"
#include "pilum/resources.h"
#include "table/snapshot.h"

namespace pilum {

// Runs that are written but not committed, at most one for each of the model's partitions.
struct Segment {
  static constexpr char kRecordKind[] = "segment";

  std::string name;
  std::string dataset_uri;
  std::string epoch;     // of the dataset; row ids mean the same rows only within one
  int64_t erasures = 0;  // likewise
  std::string column;
  std::optional<int64_t> field_id;  // of the column; before columns could change, its position
  std::vector<int64_t> fragment_ids;
  PartitionTable table;  // it covers exactly the rows that were read

  static Result<Segment> FromRecord(const Record& record);
  Result<RecordWriter> ToRecord() const;
};

using SegmentPtr = std::shared_ptr<const Segment>;

Result<SegmentPtr> BuildSegment(const SnapshotPtr& snapshot, const std::string& column,
                                const ModelPtr& model,
                                const std::optional<std::vector<int64_t>>& fragment_ids,
                                const Resources& resources);

// Drops the rows that are no longer live and builds graphs anew, as a build of the rest would.
Result<SegmentPtr> MergeSegments(const SnapshotPtr& snapshot, std::span<const SegmentPtr> segments,
                                 const Resources& resources);

Result<SnapshotPtr> CommitSegments(const SnapshotPtr& snapshot, const std::string& name,
                                   const std::string& column, std::span<const SegmentPtr> segments,
                                   bool replace, const Resources& resources);

}  // namespace pilum
