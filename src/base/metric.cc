#include "base/metric.h"

#include <array>

#include "base/text.h"

namespace pilum {
namespace {

constexpr std::array<std::string_view, 4> kMetricNames = {"l2", "cosine", "dot", "hamming"};

}  // namespace

Result<Metric> ParseMetric(std::string_view name) {
  const std::string lower = ToLower(name);
  if (lower == "euclidean") return Metric::kL2;
  for (size_t i = 0; i < kMetricNames.size(); ++i) {
    if (lower == kMetricNames[i]) return static_cast<Metric>(i);
  }
  return InvalidInput("unknown metric '", name, "'; use l2, cosine, dot or hamming");
}

std::string MetricName(Metric metric) {
  return std::string(kMetricNames[static_cast<size_t>(metric)]);
}

}  // namespace pilum
