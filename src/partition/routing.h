// Routing ranks the partitions for a query.
#pragma once

#include <cstdint>
#include <memory>

#include <span>
#include <utility>

#include "base/matrix.h"
#include "base/metric.h"

namespace pilum {

class CentroidTree;
class Quantizer;
class Scorer;

struct Probe {
  int32_t partition = 0;
  float distance = 0;  // from the query to the partition's centroid
};

// For one query at a time, on one thread. It does not allocate once it is warm.
class Router {
 public:
  virtual ~Router() = default;

  // The query must stay valid until the next one starts.
  void Start(const float* query) {
    ranked_ = {};
    Begin(query);
  }

  // Every partition once, about best first. The order does not depend on how many are taken.
  // It is null at the end, and valid until the next call.
  const Probe* Next() {
    if (ranked_.empty()) ranked_ = RankMore();
    if (ranked_.empty()) return nullptr;
    return std::exchange(ranked_, ranked_.subspan(1)).data();
  }

 private:
  virtual void Begin(const float* query) = 0;
  // The next one or more, valid until the next call; none at the end.
  virtual std::span<const Probe> RankMore() = 0;

  std::span<const Probe> ranked_;
};

// What the routers of an index share. Immutable and thread-safe.
class Routing {
 public:
  virtual ~Routing() = default;

  // A cheap key for each query. Queries that are close in its order probe many of the same
  // partitions, so a batch that runs in that order finds them in cache.
  virtual void Locate(Rows queries, std::span<int32_t> keys) const = 0;

  // The router must not outlive this. It may share the tables of a scorer of the rows' quantizer,
  // which must then be given each query before the router starts on it.
  virtual std::unique_ptr<Router> MakeRouter(Scorer* of_rows) const = 0;
};

struct IvfOptions {
  Metric metric = Metric::kL2;  // under kCosine, queries have unit length
  size_t breadth = 0;           // see CentroidTree
  float coarseness = 0;  // a probe's distance may err as much as such codes do; see Quantizer
  const Quantizer* signs = nullptr;  // that of the rows, if it is RQ with one bit
};

// Ranks centroids by the metric's geometry, or under cosine by angle. Their values, and the
// options' quantizer, must outlive it.
std::unique_ptr<Routing> MakeIvfRouting(Rows centroids, std::span<const int32_t> groups,
                                        size_t dimension, const IvfOptions& options = {});

// What that gives for all but a few centroids or dimensions.
std::unique_ptr<Routing> MakeCodedRouting(Rows centroids, std::span<const int32_t> groups,
                                          size_t dimension, const IvfOptions& options);

// Ranks the centroids of a kL2 tree, which must outlive it.
std::unique_ptr<Router> MakeIvfRouter(const CentroidTree& tree);

}  // namespace pilum
