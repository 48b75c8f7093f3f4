#include "ivf/evidence.h"

#include <algorithm>
#include <cmath>

#include "base/hash.h"
#include "ivf/calibration.h"

namespace pilum {
namespace {

// Stored curves depend on these. Under a filter a probe weighs less than one, so the scale starts
// below one.
constexpr double kStepsPerDoubling = 12;
constexpr double kStepOfOne = 72;
constexpr size_t kMostSteps = 600;

constexpr double kLeastForScore = 32;

// Never zero, and above the rounding of a float.
double UnitOf(const Baseline& baseline) {
  return std::max(baseline.deviation(), 1e-5 * std::abs(baseline.mean) + 1e-30);
}

bool TakeValues(std::span<const float>& values, size_t count, std::vector<float>& out) {
  if (count > values.size()) return false;
  out.assign(values.data(), values.data() + count);
  values = values.subspan(count);
  return std::all_of(out.begin(), out.end(), [](float value) { return std::isfinite(value); });
}

}  // namespace

double MissCurve::EffortAt(size_t step) {
  return std::exp2((static_cast<double>(step) - kStepOfOne) / kStepsPerDoubling);
}

size_t MissCurve::StepFor(double effort) {
  const double step = std::ceil(kStepOfOne + kStepsPerDoubling * std::log2(effort));
  return static_cast<size_t>(std::clamp<double>(step, 0, kMostSteps));
}

void MissCurve::Add(std::span<const float> needs) {
  std::array<uint32_t, kMostSteps + 1> found = {};
  size_t last = 0;
  for (const float need : needs) {
    const size_t step = StepFor(need);
    ++found[step];
    last = std::max(last, step);
  }
  sums_.resize(std::max(sums_.size(), last));
  squares_.resize(sums_.size());
  for (size_t step = 0, left = needs.size(); step < last; ++step) {
    left -= found[step];
    const float missed = static_cast<float>(left) / static_cast<float>(needs.size());
    sums_[step] += missed;
    squares_[step] += missed * missed;
  }
}

void MissCurve::Scale(float factor) {
  for (float& sum : sums_) sum *= factor;
  for (float& square : squares_) square *= factor;
}

size_t MissCurve::FirstStepMissing(double most) const {
  return std::partition_point(sums_.begin(), sums_.end(), [&](float sum) { return sum > most; }) -
         sums_.begin();
}

void Baseline::Add(double value) {
  const double offset = value - mean;
  mean += offset / ++count;
  squares += offset * (value - mean);
}

double Baseline::deviation() const { return count > 1 ? std::sqrt(squares / (count - 1)) : 0; }

double Baseline::Score(double value) const {
  if (count < kLeastForScore || !std::isfinite(value)) return 0;
  return std::clamp((value - mean) / UnitOf(*this), -3.0, 3.0);
}

void Baseline::AddRobustly(double value) {
  if (!std::isfinite(value)) return;
  Add(count < kLeastForScore ? value : mean + Score(value) * UnitOf(*this));
}

void Evidence::Add(std::span<const float> reaches, std::span<const float> beams,
                   std::span<const float> depths) {
  ++audits;
  reach.Add(reaches);
  beam.Add(beams);
  depth.Add(depths);
}

void Evidence::AppendTo(std::vector<float>& values) const {
  values.push_back(static_cast<float>(audits));
  for (const MissCurve* curve : {&reach, &beam, &depth}) {
    values.push_back(static_cast<float>(curve->sums_.size()));
    values.insert(values.end(), curve->sums_.begin(), curve->sums_.end());
    values.insert(values.end(), curve->squares_.begin(), curve->squares_.end());
  }
  for (const Baseline& baseline : baselines) {
    for (const double value : {baseline.count, baseline.mean, baseline.deviation()}) {
      values.push_back(static_cast<float>(value));
    }
  }
}

bool Evidence::ReadFrom(std::span<const float>& values) {
  std::vector<float> few;
  if (!TakeValues(values, 1, few) || few[0] < 0) return false;
  audits = few[0];
  for (MissCurve* curve : {&reach, &beam, &depth}) {
    if (!TakeValues(values, 1, few) || few[0] < 0 || few[0] > kMostSteps) return false;
    const auto steps = static_cast<size_t>(few[0]);
    if (!TakeValues(values, steps, curve->sums_) || !TakeValues(values, steps, curve->squares_) ||
        !std::is_sorted(curve->sums_.rbegin(), curve->sums_.rend())) {
      return false;
    }
  }
  for (Baseline& baseline : baselines) {
    if (!TakeValues(values, 3, few) || few[0] < 0) return false;
    baseline = {few[0], few[1], std::pow(few[2], 2) * std::max(few[0] - 1, 0.0F)};
  }
  return true;
}

Result<std::vector<QuerySample>> GetQuerySamples(const Record& record) {
  std::vector<QuerySample> samples;
  if (!record.Has("sample_filters")) return samples;
  ARROW_ASSIGN_OR_RAISE(const auto filters, record.Get<int64_t>("sample_filters"));
  ARROW_ASSIGN_OR_RAISE(auto values, record.Get<float>("sample_evidence"));
  for (const int64_t filter : filters) {
    QuerySample sample = {.filter = static_cast<uint64_t>(filter)};
    sample.by_k.resize(kCalibratedK.size());
    const std::span<const float> stored = values;
    std::vector<float> head;
    bool sound = TakeValues(values, 2, head) && head[0] > 0;
    for (Evidence& evidence : sample.by_k) sound = sound && evidence.ReadFrom(values);
    if (!sound) return Corrupt(record.source(), ": 'sample_evidence' is not a calibration");
    sample.share = head[0];
    sample.stretched = head[1] != 0;
    sample.id = HashBytes(sample.filter, stored.first(stored.size() - values.size()));
    samples.push_back(std::move(sample));
  }
  return samples;
}

void PutQuerySamples(std::span<const QuerySample> samples, RecordWriter& record) {
  if (samples.empty()) return;
  std::vector<int64_t> filters;
  std::vector<float> values;
  for (const QuerySample& sample : samples) {
    filters.push_back(static_cast<int64_t>(sample.filter));
    values.push_back(static_cast<float>(sample.share));
    values.push_back(sample.stretched ? 1 : 0);
    for (const Evidence& evidence : sample.by_k) evidence.AppendTo(values);
  }
  record.Put<int64_t>("sample_filters", filters);
  record.Put<float>("sample_evidence", values);
}

}  // namespace pilum
