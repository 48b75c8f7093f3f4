#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "index/partition_table.h"
#include "index/source.h"

namespace pilum {

// The moments of each partition's residuals, in fixed point, so that neither the order of the rows
// nor their division among threads and workers changes them. Thread-safe.
class MomentSums {
 public:
  MomentSums(const Model& model, size_t num_partitions);

  void Add(Rows rows, Rows anchors, std::span<const int32_t> partitions);

  // Once all are added.
  Moments Get(size_t partition) const;

 private:
  static constexpr size_t kStripes = 16;  // ranges of partitions with a lock each

  size_t dimension_;
  float value_factor_;
  double square_factor_;
  // By partition, empty until it gets a row: the sum, then the count and the squares.
  std::vector<std::vector<int64_t>> sums_;
  std::vector<std::mutex> locks_{kStripes};
};

// The moments of live entries about `anchor`, from their vectors.
Result<Moments> MeasureMoments(const VectorSource& source, const Model& model,
                               std::span<const EntryId> ids, const Point& anchor);

}  // namespace pilum
