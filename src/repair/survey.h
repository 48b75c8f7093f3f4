// The first step of maintenance: finding out what has changed. It reads an index's statistics and
// the rows that came or went, and writes nothing to the dataset.
#pragma once

#include <vector>

#include "builder/context.h"
#include "builder/map.h"
#include "ivf/partition_table.h"

namespace pilum {

// One partition, as it would be with its new entries and without its deleted ones.
struct PartitionHealth {
  int64_t size = 0;
  int64_t added = 0;
  int64_t changes = 0;  // entries that came or went since its centroid was placed
  double loss = 0;
  double offset_loss = 0;  // the part of the loss that a centroid at the mean would not have
  // The new entries and those of its deltas, and the share of their loss that is due to their all
  // lying to one side. Without drift that is about 1 / recent.
  int64_t recent = 0;
  double recent_bias = 0;
};

// The quantizer's CodeError on the rows that came after it was trained.
struct QuantizerHealth {
  double error = 0;
  int64_t num_rows = 0;
};

struct Survey {
  PartitionTable table;  // its deleted rows are retired; the new rows are not in it
  RowSet live;
  RowSet new_rows;
  std::unique_ptr<Partitioner> partitioner;
  MappedRows mapped;  // the new rows
  int64_t added = 0;  // entries, as are the next two
  int64_t deleted = 0;
  int64_t size = 0;
  std::vector<PartitionHealth> partitions;
  double average_loss = 0;
  QuantizerHealth quantizer;

  // Whether anything happened that the last call has not dealt with.
  bool has_news() const { return !new_rows.empty() || deleted > 0 || table.upkeep.deferred; }
  double loss_ratio() const;
  // A call makes the repairs that are needed whatever they cost. It goes on to those that are only
  // worthwhile until it has written this many entries in all.
  double budget() const;
};

Result<Survey> SurveyIndex(const BuildContext& context, PartitionTable table);

}  // namespace pilum
