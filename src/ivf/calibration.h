// How much search effort a recall takes, as measured on sampled rows.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/status.h"
#include "ivf/evidence.h"
#include "store/record_file.h"

namespace pilum {

// The k that are measured. Others are interpolated, or extrapolated above the last.
inline constexpr std::array<size_t, 7> kCalibratedK = {1, 2, 5, 10, 20, 50, 100};

// For one kind of effort: how much of it misses at most a given share of the k true neighbours.
class EffortCurve {
 public:
  static constexpr size_t kLevels = 48;

  EffortCurve() = default;

  // needs[q][j] is the effort that finds query q's j-th nearest neighbour. The curve errs towards
  // more effort, the less certain the sample leaves it.
  static EffortCurve Fit(std::span<const std::vector<float>> needs);
  static Result<EffortCurve> FromRecord(const Record& record, std::string_view name);

  bool empty() const { return efforts_.empty(); }
  std::span<const float> values() const { return efforts_; }

  // An empty curve knows nothing, and asks for infinite effort.
  double EffortFor(int64_t k, double miss) const;
  double MissAt(int64_t k, double effort) const;

 private:
  double AtLevel(int64_t k, size_t level) const;

  std::vector<float> efforts_;  // (kCalibratedK, kLevels), for misses falling by 2^(1/4) a level
};

// A true neighbour is found if its partition is probed, the beam reaches it, and its estimate ranks
// high enough to be re-ranked.
struct Calibration {
  EffortCurve probes;
  EffortCurve reach;  // see Effort; empty if a fixed number of probes is no dearer
  EffortCurve beam;   // empty without a beam
  EffortCurve depth;
  int64_t num_entries = 0;  // live in the index when it was measured
  // From users' own queries, oldest first. Measuring the rest again drops them.
  std::vector<QuerySample> samples;

  static Result<Calibration> FromRecord(const Record& record);
  void PutInto(RecordWriter& record) const;
};

}  // namespace pilum
