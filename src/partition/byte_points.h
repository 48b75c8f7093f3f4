// Points at a byte a value. A query reads each centroid once, so its routing is bound by memory.
#pragma once

#include <span>
#include <vector>

#include "base/matrix.h"
#include "base/metric.h"
#include "quantize/packed_query.h"

namespace pilum {

// A query as BytePoints take it. Reusable without allocating.
class BytePointQuery {
 public:
  // The origin must outlive it.
  BytePointQuery(std::span<const float> origin, Geometry geometry);

  // The query must stay valid until the next one is set.
  void Set(const float* query);

 private:
  friend class BytePoints;

  std::span<const float> origin_;
  Geometry geometry_;
  const float* values_ = nullptr;
  float to_origin_ = 0;
  Buffer<float> weights_;
  PackedQuery packed_;
};

// Immutable. The points' values must outlive it.
class BytePoints {
 public:
  BytePoints() = default;
  // A null point takes a position, and is never asked for.
  BytePoints(Rows points, std::span<const float> origin, Geometry geometry);

  void Prefetch(uint32_t position) const {
    pilum::Prefetch(&levels_[position * stride_], stride_);
    PrefetchLine(&scales_[position]);
  }

  // The distances to some points. Where bytes would err by more than `tolerance` times a squared
  // distance, it takes floats. A product has no such scale: it takes floats if the tolerance is 0.
  void Measure(const BytePointQuery& query, std::span<const uint32_t> positions, float tolerance,
               float* out) const;

 private:
  struct Scale {
    float step = 0;            // of its levels
    float squared_length = 0;  // of what they stand for; 0 under kDot
  };

  std::vector<const float*> points_;
  size_t stride_ = 0;
  Buffer<uint8_t> levels_;
  std::vector<Scale> scales_;
};

}  // namespace pilum
