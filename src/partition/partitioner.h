// A partitioner gives each row a partition, and ranks the partitions for a query.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "base/matrix.h"
#include "base/metric.h"

namespace pilum {

struct Probe {
  int32_t partition = 0;
  float distance = 0;  // from the query to the partition's centroid
};

// Ranks partitions for one query at a time, on one thread. It does not allocate once it is warm.
class Router {
 public:
  virtual ~Router() = default;

  // The query must stay valid until the next one starts.
  virtual void Start(const float* query) = 0;

  // Every partition once, about nearest first. The order does not depend on how many are taken.
  virtual std::optional<Probe> Next() = 0;
};

// Immutable and thread-safe.
class Partitioner {
 public:
  virtual ~Partitioner() = default;

  // A row's partition depends on no other row.
  virtual void Assign(Rows rows, std::span<int32_t> partitions) const = 0;

  // A cheap key for each query. Queries that are close in its order probe many of the same
  // partitions, so a batch that runs in that order finds them in cache.
  virtual void Locate(Rows queries, std::span<int32_t> keys) const = 0;

  // The router must not outlive the partitioner.
  virtual std::unique_ptr<Router> MakeRouter() const = 0;
};

struct IvfOptions {
  size_t breadth = 0;    // see CentroidTree
  float coarseness = 0;  // a probe's distance may err as much as such codes do; see Quantizer
};

// Partitions by nearest centroid, through a CentroidTree with the given groups. Rows are always
// assigned by squared distance, which keeps residuals short; queries are routed by `geometry`.
std::unique_ptr<Partitioner> MakeIvfPartitioner(Rows centroids, std::span<const int32_t> groups,
                                                size_t dimension, Geometry geometry,
                                                IvfOptions options = {});

}  // namespace pilum
