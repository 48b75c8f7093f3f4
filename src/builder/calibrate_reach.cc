#include "builder/calibrate_reach.h"

#include <algorithm>
#include <cmath>

namespace pilum {
namespace {

// Past the partitions that were traced, the stretch is taken to stay as it was.
double MeanProbes(const Needs& stretches, double reach) {
  double total = 0;
  for (const std::vector<float>& query : stretches) {
    size_t count = 1;
    while (count < query.size() && static_cast<double>(count + 1) * query[count] <= reach) ++count;
    total += count == query.size() ? std::max(reach / query.back(), static_cast<double>(count))
                                   : static_cast<double>(count);
  }
  return total / static_cast<double>(stretches.size());
}

}  // namespace

EffortCurve FitReach(const Traces& traces, const EffortCurve& fixed) {
  const auto has_beam = [](const std::vector<float>& needs) { return !needs.empty(); };
  // A beam is calibrated for a fixed number of probes.
  if (fixed.empty() || std::any_of(traces.beams.begin(), traces.beams.end(), has_beam)) return {};
  Needs needs = traces.probes;
  for (size_t q = 0; q < needs.size(); ++q) {
    for (float& need : needs[q]) need *= traces.stretches[q].at(static_cast<size_t>(need) - 1);
  }
  EffortCurve curve = EffortCurve::Fit(needs);
  const auto cost = [&](int64_t k) {
    double product = 1;
    for (const double miss : {0.05, 0.01}) {
      product *= MeanProbes(traces.stretches, curve.EffortFor(k, miss)) /
                 std::ceil(fixed.EffortFor(k, miss));
    }
    return std::sqrt(product);
  };
  constexpr double kAboutEqual = 1.1;
  return cost(10) < 1 && cost(100) < kAboutEqual ? curve : EffortCurve();
}

}  // namespace pilum
