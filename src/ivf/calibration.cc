#include "ivf/calibration.h"

#include <algorithm>
#include <cmath>

namespace pilum {
namespace {

double MissOfLevel(size_t level) { return std::exp2(-static_cast<double>(level + 1) / 4); }

// The effort that leaves about `miss` of the descending `needs` unmet.
double Quantile(const std::vector<float>& needs, double miss) {
  // Past the last few observations, effort is taken to grow as this power of 1 / miss.
  constexpr double kTrustedMisses = 3;
  constexpr double kTailPower = 0.35;
  const double unmet = miss * static_cast<double>(needs.size());
  if (unmet >= kTrustedMisses) return needs[static_cast<size_t>(unmet)];
  const size_t last = std::min(static_cast<size_t>(kTrustedMisses), needs.size() - 1);
  return needs[last] * std::pow(kTrustedMisses / unmet, kTailPower);
}

// At an effort that misses a twentieth of the `pooled` needs: how many of its k neighbours the
// query of a missed one misses, on average. Copies of a row are all missed together.
double MissedTogether(std::span<const std::vector<float>> needs, size_t k,
                      const std::vector<float>& pooled) {
  const float effort = pooled[pooled.size() / 20];
  double sum = 0;
  double squares = 0;
  for (const std::vector<float>& query : needs) {
    const auto missed =
        static_cast<double>(std::count_if(query.data(), query.data() + std::min(k, query.size()),
                                          [&](float need) { return need > effort; }));
    sum += missed;
    squares += missed * missed;
  }
  return squares / std::max(sum, 1.0);
}

}  // namespace

EffortCurve EffortCurve::Fit(std::span<const std::vector<float>> needs) {
  // One query's neighbours tend to be missed together, so they count as fewer observations.
  constexpr double kCorrelation = 0.12;
  // How far short of the target two standard errors may leave the recall. Near 1, where effort
  // grows steeply, allowing nothing would cost much for little.
  constexpr double kAllowedShortfall = 0.007;
  EffortCurve curve;
  std::vector<float> pooled;
  size_t done = 0;
  for (const size_t k : kCalibratedK) {
    const auto sorted = std::ssize(pooled);
    for (const std::vector<float>& query : needs) {
      for (size_t j = done; j < std::min(k, query.size()); ++j) pooled.push_back(query[j]);
    }
    done = k;
    if (pooled.empty()) return {};
    std::sort(pooled.begin() + sorted, pooled.end(), std::greater());
    std::inplace_merge(pooled.begin(), pooled.begin() + sorted, pooled.end(), std::greater());
    const double observations =
        static_cast<double>(pooled.size()) /
        std::max(1 + kCorrelation * static_cast<double>(k - 1), MissedTogether(needs, k, pooled));
    for (size_t level = 0; level < kLevels; ++level) {
      const double miss = MissOfLevel(level);
      const double error = std::sqrt(miss * (1 - miss) / observations);
      const double margin = std::min(std::max(2 * error - kAllowedShortfall, error / 3), miss);
      curve.efforts_.push_back(static_cast<float>(Quantile(pooled, miss * miss / (miss + margin))));
    }
  }
  // For k = 1 and 2 the sample holds too few rare misses to go by, so there they take at least the
  // effort of k = 5.
  constexpr double kFewMisses = 16;
  constexpr size_t kLender = 2;
  for (size_t i = 0; i < kLender; ++i) {
    for (size_t level = 0; level < kLevels; ++level) {
      const auto neighbours = static_cast<double>(needs.size() * kCalibratedK[i]);
      if (MissOfLevel(level) * neighbours >= kFewMisses) continue;
      float& effort = curve.efforts_[i * kLevels + level];
      effort = std::max(effort, curve.efforts_[kLender * kLevels + level]);
    }
  }
  return curve;
}

Result<EffortCurve> EffortCurve::FromRecord(const Record& record, std::string_view name) {
  ARROW_ASSIGN_OR_RAISE(const auto values, record.Get<float>(name));
  if ((!values.empty() && values.size() != kCalibratedK.size() * kLevels) ||
      !std::all_of(values.begin(), values.end(), [](float value) { return value > 0; })) {
    return Corrupt(record.source(), ": '", name, "' is not a calibration");
  }
  EffortCurve curve;
  curve.efforts_.assign(values.begin(), values.end());
  return curve;
}

double EffortCurve::AtLevel(int64_t k, size_t level) const {
  const auto at = [&](size_t i) { return static_cast<double>(efforts_[i * kLevels + level]); };
  const auto power_between = [&](size_t low, size_t high) {
    return std::log(at(high) / at(low)) / std::log(static_cast<double>(kCalibratedK[high]) /
                                                   static_cast<double>(kCalibratedK[low]));
  };
  const size_t last = kCalibratedK.size() - 1;
  const size_t i =
      std::upper_bound(kCalibratedK.begin(), kCalibratedK.end(), k) - kCalibratedK.begin() - 1;
  const double ratio = static_cast<double>(k) / static_cast<double>(kCalibratedK[i]);
  if (ratio == 1) return at(i);
  // Growth steepens with k, so beyond what was measured it is taken a little steeper.
  const double power = i < last ? power_between(i, i + 1)
                                : std::clamp(power_between(last - 2, last) + 0.15, 0.5, 1.0);
  return at(i) * std::pow(ratio, power);
}

double EffortCurve::EffortFor(int64_t k, double miss) const {
  if (empty()) return INFINITY;
  const double position = std::clamp(-4 * std::log2(miss) - 1, 0.0, kLevels - 1.0);
  const size_t level = std::min(static_cast<size_t>(position), kLevels - 2);
  return std::lerp(AtLevel(k, level), AtLevel(k, level + 1), position - static_cast<double>(level));
}

double EffortCurve::MissAt(int64_t k, double effort) const {
  if (empty()) return 0;
  size_t low = 0;
  for (size_t high = kLevels; high - low > 1;) {
    const size_t middle = (low + high) / 2;
    (AtLevel(k, middle) <= effort ? low : high) = middle;
  }
  return MissOfLevel(low);
}

Result<Calibration> Calibration::FromRecord(const Record& record) {
  Calibration calibration;
  ARROW_ASSIGN_OR_RAISE(calibration.probes, EffortCurve::FromRecord(record, "calibrated_probes"));
  ARROW_ASSIGN_OR_RAISE(calibration.reach, EffortCurve::FromRecord(record, "calibrated_reach"));
  ARROW_ASSIGN_OR_RAISE(calibration.beam, EffortCurve::FromRecord(record, "calibrated_beam"));
  ARROW_ASSIGN_OR_RAISE(calibration.depth, EffortCurve::FromRecord(record, "calibrated_depth"));
  ARROW_ASSIGN_OR_RAISE(calibration.num_entries, record.GetInt("calibrated_entries"));
  ARROW_ASSIGN_OR_RAISE(calibration.samples, GetQuerySamples(record));
  return calibration;
}

void Calibration::PutInto(RecordWriter& record) const {
  record.Put<float>("calibrated_probes", probes.values());
  record.Put<float>("calibrated_reach", reach.values());
  record.Put<float>("calibrated_beam", beam.values());
  record.Put<float>("calibrated_depth", depth.values());
  record.PutInt("calibrated_entries", num_entries);
  PutQuerySamples(samples, record);
}

}  // namespace pilum
