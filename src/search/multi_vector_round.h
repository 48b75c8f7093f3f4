// The effort of one round of a search for multi-vector rows.
#pragma once

#include <cstddef>

#include "search/effort.h"
#include "search/multi_vector_estimates.h"

namespace pilum {

// Rounds form a scale. Each probes, keeps and re-ranks twice as much as the one below, so that one
// number, the depth, stands for all three. The shape and the options must outlive it.
class Round {
 public:
  // The first round of a cautious search, which watches its `settling` best rows and may lose the
  // share `miss` of them.
  Round(const PartitionTable& table, const IndexShape& shape, const SearchOptions& options,
        size_t settling, double miss);

  Round Doubled(int times) const;      // halved if `times` is negative
  Round ForDepth(double depth) const;  // the last whose own depth is at most that

  VectorEffort effort() const;
  double depth() const { return depth_; }  // how many rows with the best estimates are re-ranked
  bool can_probe_further() const;

  // Makes this round look further, if it has found too few rows. False if there is no need, or no
  // way. A given `nprobes` is exceeded only to find `k` rows.
  bool Widen(const RowEstimates& found, size_t k);

  // Whether this round would take over half as long as an exact search of so many rows.
  bool IsDearerThanExact(int64_t rows, bool has_estimates) const;

 private:
  double partition_size() const { return shape_->entries / shape_->partitions; }
  double most_probes() const;

  const IndexShape* shape_;
  const SearchOptions* options_;
  double row_length_;  // the mean number of vectors in a row
  double depth_;
  double kept_;
  double probes_;
};

}  // namespace pilum
