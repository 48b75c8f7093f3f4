// The first step of maintenance: finding out what has changed. It reads an index's statistics and
// the rows that came or went, and writes nothing to the dataset.
#pragma once

#include <vector>

#include "builder/context.h"
#include "builder/map.h"
#include "ivf/partition_table.h"
#include "repair/cost_model.h"

namespace pilum {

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
};

Result<Survey> SurveyIndex(const BuildContext& context, PartitionTable table);

}  // namespace pilum
