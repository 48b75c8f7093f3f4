// Estimates the distances of multi-vector rows from centroids and codes alone, as WARP does
// (Scheerer et al., 2025).
#pragma once

#include <span>
#include <vector>

#include "search/exact.h"
#include "search/route.h"
#include "search/scan.h"

namespace pilum {

// How much of the index each of a query's vectors looks at.
struct VectorEffort {
  size_t probes = 1;
  size_t kept = 1;  // of the allowed entries that are nearest

  bool operator==(const VectorEffort&) const = default;
};

struct RowEstimates {
  std::span<Hit> rows;            // those that some vector has found, in no order
  bool cut = false;               // whether keeping more entries might find more rows
  float centroid_distance = NAN;  // the sum of those to each vector's first probe
};

// Each of the query's vectors finds its nearest entries. A row that has none among them is taken to
// be as far from that vector as the farthest of them. Serves one index on one thread.
class RowEstimator {
 public:
  explicit RowEstimator(const VectorIndex& index)
      : list_(index), fetcher_(index), scanner_(index.model()) {}

  // The rows are valid until the next call.
  Result<RowEstimates> Estimate(const IndexView& view, const Query& query,
                                const VectorEffort& effort, SearchWork& work);

 private:
  // How much nearer a row is than one that no vector has found.
  struct Gain {
    RowId row = -1;
    float sum = 0;
    float of_last = 0;  // the part of the sum that is from `last`
    uint32_t last = 0;  // the last vector that found the row
  };

  size_t AddProbes(const VectorIndex& index, const float* vector, size_t probes, SearchWork& work);
  void AddGains(std::span<const Candidate> nearest, uint32_t vector, const IndexView& view);
  void Reserve(size_t rows);
  Gain& PlaceOf(RowId row);

  ProbeList list_;
  RunFetcher fetcher_;
  RunScanner scanner_;
  std::vector<size_t> run_counts_;  // of each vector in a wave
  std::vector<Gain> gains_;         // a hash table; its size is a power of two
  int hash_shift_ = 0;
  size_t num_rows_ = 0;
  float farthest_sum_ = 0;
  float centroid_sum_ = 0;
  std::vector<Hit> rows_;
};

}  // namespace pilum
