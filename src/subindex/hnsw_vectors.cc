#include "subindex/hnsw_vectors.h"

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/parallel.h"
#include "kernels/kernels.h"
#include "subindex/hnsw_graph.h"

namespace pilum {
namespace {

constexpr size_t kDotsAtOnce = 64;

size_t StrideOf(size_t dimension, bool wide) { return RoundUp(dimension * (wide ? 2 : 1), 32); }
bool WideIsFree(size_t dimension) { return StrideOf(dimension, true) <= kCacheLine; }
bool WideCanHelp(size_t dimension, size_t code_size) { return code_size >= 2 * dimension; }

// The largest magnitude of row - centre. Magnitudes order as their bits do, which vectorises.
float LargestOffset(const float* row, std::span<const float> centre) {
  int32_t largest = 0;
  for (size_t j = 0; j < centre.size(); ++j) {
    largest = std::max(largest, std::bit_cast<int32_t>(row[j] - centre[j]) & INT32_MAX);
  }
  return std::bit_cast<float>(largest);
}

}  // namespace

class WorkingVectors::Decoder {
 public:
  Decoder(const SubIndexSpec& spec, const Quantizer& quantizer, const BodyInput& input)
      : spec_(spec), quantizer_(quantizer), input_(input) {}

  void Decode(size_t node, float* row) const {
    quantizer_.Decode(input_.codes + node * quantizer_.code_size(), input_.anchor, row);
    if (spec_.geometry != Geometry::kDot) return;
    const float squared_norm = kernels().dot(row, row, spec_.dimension);
    const float factor = squared_norm > 1e-28F ? 1 / squared_norm : 0;
    for (size_t j = 0; j < spec_.dimension; ++j) row[j] *= factor;
  }

  // Of each dimension, over a few rows.
  std::vector<float> Median() const {
    const size_t count = input_.ids.size();
    Matrix sample(std::min<size_t>(count, 31), spec_.dimension);
    for (size_t i = 0; i < sample.size(); ++i) Decode(i * count / sample.size(), sample[i]);
    std::vector<float> median(spec_.dimension);
    std::vector<float> column(sample.size());
    for (size_t j = 0; j < median.size(); ++j) {
      for (size_t i = 0; i < column.size(); ++i) column[i] = sample[i][j];
      std::nth_element(column.begin(), column.begin() + std::ssize(column) / 2, column.end());
      median[j] = column[column.size() / 2];
    }
    return median;
  }

 private:
  const SubIndexSpec& spec_;
  const Quantizer& quantizer_;
  const BodyInput& input_;
};

Result<WorkingVectors> WorkingVectors::Make(const SubIndexSpec& spec, const Quantizer& quantizer,
                                            const BodyInput& input, uint8_t* storage) {
  const Decoder decoder(spec, quantizer, input);
  WorkingVectors vectors;
  vectors.dimension_ = spec.dimension;
  vectors.values_ = storage;
  vectors.centre_ = decoder.Median();
  vectors.factors_.resize(input.ids.size());
  ARROW_RETURN_NOT_OK(vectors.Fill(decoder, WideIsFree(spec.dimension), input.threads));
  if (!vectors.wide_ && WideCanHelp(spec.dimension, quantizer.code_size()) &&
      vectors.BlursNeighbours()) {
    ARROW_RETURN_NOT_OK(vectors.Fill(decoder, true, input.threads));
  }
  return vectors;
}

size_t WorkingVectors::RowBytes(size_t dimension, size_t code_size) {
  return StrideOf(dimension, WideIsFree(dimension) || WideCanHelp(dimension, code_size));
}

Status WorkingVectors::Fill(const Decoder& decoder, bool wide, int threads) {
  wide_ = wide;
  stride_ = StrideOf(dimension_, wide);
  return ParallelForRanges(threads, std::ssize(factors_), 1024, [&](int64_t begin, int64_t end) {
    Buffer<float> row(dimension_);
    Buffer<int16_t> scratch(stride_, 0);
    for (auto node = static_cast<uint32_t>(begin); node < end; ++node) {
      decoder.Decode(node, row.data());
      Set(node, row.data(), scratch.data());
    }
    return Status::OK();
  });
}

void WorkingVectors::Set(uint32_t node, const float* row, int16_t* scratch) {
  // An integer norm below 2^15 keeps every product of two int16 vectors inside int32.
  const float scale = wide_ ? std::sqrt(kernels().l2(row, centre_.data(), dimension_)) / 32000
                            : LargestOffset(row, centre_) / 127;
  kernels().quantize_row(row, centre_.data(), dimension_, scale > 1e-22F ? 1 / scale : 0, scratch);
  uint8_t* values = &values_[node * stride_];
  if (wide_) {
    std::memcpy(values, scratch, stride_);
  } else {
    std::copy_n(scratch, stride_, values);
  }
  factors_[node].scale = scale;
  Dots(node, std::span(&node, 1), &factors_[node].squared_norm);
}

// Whether, for more than one of a few nodes, rounding comes near the distance to its neighbours.
bool WorkingVectors::BlursNeighbours() const {
  constexpr size_t kProbes = 12;
  constexpr size_t kCrowd = 8;
  constexpr float kMargin = 100;
  const size_t count = factors_.size();
  std::array<size_t, kProbes> crowds = {};
  std::array<uint32_t, kDotsAtOnce> nodes;
  std::array<float, kDotsAtOnce> distances;
  for (size_t first = 0; first < count; first += nodes.size()) {
    const size_t size = std::min(nodes.size(), count - first);
    std::iota(nodes.begin(), nodes.end(), first);
    for (size_t p = 0; p < kProbes; ++p) {
      const auto probe = static_cast<uint32_t>(p * count / kProbes);
      const float step = factors_[probe].scale;
      const float blur = kMargin * static_cast<float>(dimension_) * step * step / 12;
      Distances(probe, std::span(nodes).first(size), distances.data());
      for (size_t i = 0; i < size; ++i) crowds[p] += static_cast<size_t>(distances[i] < blur);
    }
  }
  return std::count_if(crowds.begin(), crowds.end(), [](size_t n) { return n > kCrowd; }) > 1;
}

void WorkingVectors::Prefetch(std::span<const uint32_t> nodes) const {
  for (const uint32_t node : nodes) {
    pilum::Prefetch(&values_[node * stride_], std::min(stride_, kPrefetchBytes));
    pilum::Prefetch(&factors_[node], 1);
  }
}

void WorkingVectors::Dots(uint32_t from, std::span<const uint32_t> nodes, int32_t* out) const {
  (wide_ ? kernels().word_dots : kernels().byte_dots)(values_, stride_, from, nodes.data(),
                                                      nodes.size(), out);
}

void WorkingVectors::Distances(uint32_t from, std::span<const uint32_t> nodes, float* out) const {
  std::array<int32_t, kDotsAtOnce> dots;
  const double scale = factors_[from].scale;
  const double norm = scale * scale * factors_[from].squared_norm;
  for (size_t first = 0; first < nodes.size(); first += dots.size()) {
    const auto some = nodes.subspan(first, std::min(dots.size(), nodes.size() - first));
    Dots(from, some, dots.data());
    for (size_t i = 0; i < some.size(); ++i) {
      const Factors other = factors_[some[i]];
      const double other_scale = other.scale;
      out[first + i] = static_cast<float>(norm + other_scale * other_scale * other.squared_norm -
                                          2 * (scale * other_scale * dots[i]));
    }
  }
}

}  // namespace pilum
