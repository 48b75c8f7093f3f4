// What one handle has measured of its queries.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "pilum/filter.h"
#include "pilum/searcher.h"
#include "search/gauge.h"

namespace pilum {

// The same in every process, for the same text and values. No filter has 0.
uint64_t DigestOf(const Filter& filter);

// The sample that was stored for this filter, unless it now allows a very different share of rows.
const QuerySample* FindSample(const Calibration& calibration, uint64_t filter,
                              const IndexShape& shape);

// What a sample says of the least calibrated k that is at least `k`; nothing beyond the last.
Evidence EvidenceFor(const QuerySample* sample, size_t k);

// The totals of one index. Thread-safe.
class SearchTally {
 public:
  void AddUnmeasured(int64_t queries) { queries_ += queries; }
  void AddMeasured(int64_t queries, double miss);
  void AddAudited(int64_t queries);
  SearchStats Stats() const;

 private:
  std::atomic<int64_t> queries_ = 0;
  std::atomic<int64_t> measured_ = 0;
  std::atomic<int64_t> audited_ = 0;
  std::atomic<double> missed_ = 0;
};

// The gauges that serve one plan. A filter has its own, but that would never settle if each query
// brought a new filter. So the first few queries of all filters share one.
class StreamGauges {
 public:
  struct Entry {
    Entry(const Goal& goal, Evidence stored) : gauge(goal, std::move(stored)) {}

    Gauge gauge;
    std::atomic<int64_t> queries = 0;
    uint64_t last_use = 0;
  };

  StreamGauges() = default;
  StreamGauges(std::shared_ptr<Entry> own, std::shared_ptr<Entry> shared)
      : own_(std::move(own)), shared_(std::move(shared)) {}

  bool empty() const { return own_ == nullptr; }
  Gauge& For(int64_t queries) const;

 private:
  std::shared_ptr<Entry> own_;
  std::shared_ptr<Entry> shared_;  // or null
};

// Thread-safe. A gauge serves every version of an index until that is trained or calibrated again.
class Gauges {
 public:
  // `sample` is the one that is stored for the filter, or null.
  StreamGauges Find(const VectorIndex& index, const Goal& goal, uint64_t filter,
                    const QuerySample* sample);
  std::shared_ptr<SearchTally> TallyOf(const std::string& index_name);

 private:
  std::shared_ptr<StreamGauges::Entry> Find(uint64_t key, const Goal& goal,
                                            const QuerySample* sample);

  std::unordered_map<uint64_t, std::shared_ptr<StreamGauges::Entry>> entries_;
  uint64_t uses_ = 0;
  std::map<std::string, std::shared_ptr<SearchTally>> tallies_;
};

}  // namespace pilum
