// An index in memory: a model, and a table from partition to runs. These are plain values whose
// large parts are shared, so maintenance copies a table, changes it and saves the difference.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/row_set.h"
#include "ivf/calibration.h"
#include "ivf/model.h"
#include "partition/partitioner.h"
#include "partition/routing.h"
#include "store/store.h"

namespace pilum {

using SharedVector = std::shared_ptr<const float>;  // of the model's dimension

SharedVector ShareVector(std::span<const float> values);

// A centroid or an anchor. The model's centroids have ids from 0; later ones follow.
struct Point {
  int64_t id = 0;
  int32_t group = 0;  // in the router
  SharedVector values;
};

// A row has one partition as its home, and may be a guest in others. Only searches count guests:
// centroids, moments and sizes are those of the rows that are at home. A stored id has this bit set
// if its entry is a guest.
inline constexpr int64_t kGuestBit = int64_t{1} << 62;

constexpr bool IsGuest(int64_t stored_id) { return (stored_id & kGuestBit) != 0; }
constexpr int64_t EntryOf(int64_t stored_id) { return stored_id & ~kGuestBit; }

// Sums over residuals from an anchor. They add up, and give the loss about any centroid.
struct Moments {
  int64_t count = 0;
  double squares = 0;
  SharedVector sum;
};

// One partition's entries in one file. Its bytes are the entry ids, ascending, as int64; padding to
// a cache line; and the sub-index's body.
struct Run {
  static constexpr int64_t kUnsaved = -1;

  int64_t id = kUnsaved;  // set it to kUnsaved after changing anything else, or the partition
  int64_t segment = 0;    // runs that were written together share it
  std::shared_ptr<const FileRef> file;
  ByteRange range;
  int64_t count = 0;
  uint64_t digest = 0;  // a sum over its entries, plus that of any graph
  Point anchor;
  Moments moments;     // without the entries of the table's retired rows
  int64_t guests = 0;  // the last of its `count` entries

  int64_t at_home() const { return count - guests; }
};

constexpr size_t BodyOffset(size_t count) { return RoundUp(count * sizeof(int64_t), kCacheLine); }

struct Partition {
  Point centroid;
  std::vector<Run> runs;  // oldest segment first
  // Entries that came or went since the centroid was placed. It is saved with the unsaved runs.
  int64_t changes = 0;

  int64_t stored_count() const;
  int64_t count() const;       // without guests
  int64_t live_count() const;  // without retired rows either
};

// The sum of squared distances from the run's entries to `centroid`.
double LossOf(const Run& run, const Point& centroid, size_t dimension);

// One of the files in which a table is stored. See table_file.h.
struct TableFile {
  FileRef ref;
  int64_t first_run = 0;    // it describes runs with ids from here to the next file's
  int64_t first_point = 0;  // likewise
  int64_t num_described = 0;
  RowSet skipped;  // what it adds to the table's
  RowSet retired;  // likewise
};

// What maintenance remembers from one call to the next. A build leaves it as it starts.
struct Upkeep {
  RowId first_later_row = -1;  // rows from here on came after training; -1 until it is noted
  int64_t uncalibrated = 0;    // entries that came or went since the calibration
  int64_t ungrouped = 0;       // centroids placed since the router's groups were formed
  int64_t rehomed = 0;    // rows whose guests lost their partitions, since all were last placed
  bool deferred = false;  // options kept the last call from a repair that may be due
};

struct PartitionTable {
  ModelPtr model;
  std::vector<Partition> partitions;  // in order of centroid id
  RowSet covered;                     // rows that the index has seen, deleted ones too
  RowSet skipped;                     // those of them that have no entries
  RowSet retired;                     // deleted rows that are known to count in no moments
  // Under dot, rows over eight times as long as most. They are among the nearest to many queries,
  // and neither codes nor centroids show to which, so searches scan them exactly.
  RowSet long_rows;
  double baseline_loss = 0;  // per entry, at the last training
  Calibration calibration;
  Upkeep upkeep;
  int64_t next_segment = 0;
  int64_t next_point = 0;

  // What is saved of it already.
  std::optional<FileRef> model_file;
  std::vector<TableFile> files;
  int64_t next_run = 0;
  int64_t first_unsaved_point = 0;

  // A partition for each of the model's centroids, and no runs.
  static PartitionTable Empty(ModelPtr model);

  Point NewPoint(std::span<const float> values, int32_t group);

  int64_t count() const;  // entries at home, deleted ones too
  int64_t live_count() const;
  double AverageLoss() const;
  uint64_t Fingerprint() const;
  // Of a saved table. It stays the same until the index is trained or calibrated again.
  uint64_t Lineage() const;
  std::unique_ptr<Partitioner> MakePartitioner() const;
  std::unique_ptr<Routing> MakeRouting() const;
};

}  // namespace pilum
