// The calibration stage: measuring what effort the index needs for a recall.
#pragma once

#include <vector>

#include "build/context.h"
#include "index/partition_table.h"
#include "search/effort.h"

namespace pilum {

// Searches for the neighbours of sampled rows so widely that the result can stand in for the truth,
// and notes how much effort each would have needed. The table's runs must be written.
Result<Calibration> Calibrate(const BuildContext& context, const PartitionTable& table);

// ---- The steps of Calibrate

// What a few of the queries show.
struct Pilot {
  Effort wide;
  int64_t entries = 0;  // live ones
  size_t num_queries = 0;
};
Result<Pilot> RunPilot(const BuildContext& context, const PartitionTable& table);

// For each query, the effort that each of its neighbours needs, nearest neighbour first.
using Needs = std::vector<std::vector<float>>;

struct Traces {
  explicit Traces(size_t count) : probes(count), depths(count), beams(count) {}

  Calibration Fit(int64_t entries) const;

  Needs probes;
  Needs depths;
  Needs beams;
};
Result<Traces> TraceQueries(const BuildContext& context, const PartitionTable& table,
                            const Effort& wide, size_t begin, size_t end);

}  // namespace pilum
