// Exact distances. Every search path gets its distances here, so a row has the same one on all.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "index/source.h"
#include "pilum/index_options.h"

namespace pilum {

struct Hit {
  float distance = 0;
  RowId row = 0;

  bool operator<(const Hit& other) const {
    return distance < other.distance || (distance == other.distance && row < other.row);
  }
};

// The k nearest of the rows offered, each of which is offered once. Reusable.
class NearestHits {
 public:
  void Reset(size_t k, DistanceRange range = {}) {
    k_ = k;
    range_ = range;
    hits_.clear();
    bound_ = INFINITY;
  }

  // NaN, the distance of a row that searches skip, is never kept.
  void Offer(Hit hit) {
    if (!(hit.distance <= bound_) || hit.distance < range_.lower) return;
    if (hit.distance >= range_.upper && range_.upper != INFINITY) return;
    hits_.push_back(hit);
    if (hits_.size() >= 2 * k_ + 32) Sorted();
  }

  std::span<const Hit> Sorted();

  size_t k() const { return k_; }
  DistanceRange range() const { return range_; }

 private:
  size_t k_ = 0;
  DistanceRange range_;
  std::vector<Hit> hits_;
  float bound_ = INFINITY;
};

// One query: a vector, or several for a multi-vector column. Reusable, and for one thread.
class Query {
 public:
  // `values` must stay valid while it is in use. `number` is for messages.
  Status Set(const VectorSpace& space, std::span<const float> values, int64_t number);

  size_t num_vectors() const { return in_space_.size(); }
  const float* InSpace(size_t vector) const { return in_space_[vector]; }

  // The sum, over the query's vectors, of the smallest distance to one of the row's. NaN if
  // searches skip the row.
  float DistanceTo(VectorRef row);

 private:
  float Distance(size_t vector, const uint8_t* stored);
  float WideDistance(const float* query, const float* row) const;

  VectorSpace space_;
  std::span<const float> values_;
  std::vector<const float*> in_space_;
  Buffer<float> converted_;
  Buffer<uint8_t> bits_;
  Buffer<float> row_;
};

// Buffers for OfferRows.
struct RowReader {
  std::vector<VectorRef> refs;
  Pins pins;
};

// Offers each row to each query. Returns the bytes of vectors that it read.
Result<int64_t> OfferRows(const VectorColumn& column, std::span<const RowId> rows,
                          std::span<Query> queries, std::span<NearestHits> hits, RowReader& reader);

// The same for a set of any size, on several threads.
Result<int64_t> OfferRowSet(const VectorColumn& column, const RowSet& rows,
                            std::span<Query> queries, std::span<NearestHits> hits,
                            RowReader& reader, int threads);

}  // namespace pilum
