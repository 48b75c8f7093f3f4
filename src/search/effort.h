// From search options and a calibration to the work that one query does in an index.
#pragma once

#include <cstdint>

#include "index/vector_index.h"
#include "pilum/index_options.h"

namespace pilum {

inline constexpr double kDefaultRecall = 0.95;

struct Effort {
  double probes = 1;  // partitions that have entries
  // If so, a partition counts as the share of its entries that are allowed. Deletes and filters
  // then widen the search until it has seen as many candidates as it would without them.
  bool weigh_probes = false;
  // If positive, it takes the place of `probes`: the n-th partition is probed if n times its
  // stretch is at most this. Stretch grows with a partition's distance over the nearest one's, so a
  // query in the middle of a cluster stops early, and one between many goes on.
  double reach = 0;
  // The least `probes` for a query whose nearest partition is mostly hidden. The rows that it finds
  // would rank far down without the filter, and such rows are spread more widely.
  double displaced_probes = 0;
  int64_t max_probes = INT64_MAX;
  size_t min_entries = 1;  // probing goes on until this many allowed entries have been seen
  size_t depth = 1;        // how many of the best estimates to keep
  size_t ef = 0;
  // The query's own entry, in calibration. Its links would lead straight to its neighbours.
  EntryId hidden = -1;
};

// The options must be valid. `k` stands in for theirs.
Effort ChooseEffort(const VectorIndex& index, const SearchOptions& options, int64_t k);

}  // namespace pilum
