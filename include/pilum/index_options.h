// Options for building, searching and maintaining a vector index. Each struct is validated once,
// by the call that takes it. Names of index types and metrics are case-insensitive.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace pilum {

struct IndexOptions {
  // IVF_{FLAT,SQ,PQ,RQ,RVQ}, IVF_HNSW_{FLAT,SQ,PQ,RQ}, or AUTO for the fastest on this data.
  std::string index_type = "AUTO";
  // l2 (squared), cosine (1 - cos), dot (1 - inner product) or hamming (on packed uint8).
  std::string metric = "l2";
  // Give at most one of these two. By default the partition count follows the data's size.
  std::optional<int64_t> num_partitions;
  std::optional<int64_t> target_partition_size;
  std::optional<int> num_sub_vectors;  // PQ: sub-vectors; RVQ: stages
  std::optional<int> num_bits;         // PQ and RVQ: 4 or 8; SQ: 8; RQ: 1 to 9
  std::optional<int> m;                // HNSW: links per node
  std::optional<int> ef_construction;  // HNSW: beam width while linking
  // (partitions, dimension), row-major. Used as they are, unless `warm_start` is set: then k-means
  // starts from them.
  std::vector<float> ivf_centroids;
  bool warm_start = false;
  // (num_sub_vectors, 2^num_bits, dimension / num_sub_vectors), for residuals. Used as it is.
  std::vector<float> pq_codebook;
  uint64_t seed = 0;
  // How many partitions hold each row, from 1 to 4. AUTO measures what pays; otherwise it is 1.
  std::optional<int> partitions_per_row;
  // The k-means of the partitions trains on this many rows for each, by default at most 256.
  std::optional<int> sample_rate;
  // It moves a centroid at most this many times, and stops sooner once the rows have settled.
  std::optional<int> max_iters;
};

// Keeps results with lower <= distance < upper.
struct DistanceRange {
  float lower = -std::numeric_limits<float>::infinity();
  float upper = std::numeric_limits<float>::infinity();
};

inline constexpr int64_t kEveryRow = std::numeric_limits<int32_t>::max();

struct SearchOptions {
  std::optional<std::string> column;  // may be left out when only one column can be meant
  int64_t k = 10;  // with a distance_range, kEveryRow asks for all that lie in it
  // The mean recall to aim for. It sets whatever effort is not given below; 0.95 by default.
  std::optional<double> recall;
  std::optional<int64_t> nprobes;  // partitions to scan; more only if k rows are not yet found
  std::optional<int64_t> minimum_nprobes;
  std::optional<int64_t> maximum_nprobes;
  // Re-rank the best k * refine_factor estimates exactly; 0 returns the estimates themselves.
  std::optional<int64_t> refine_factor;
  std::optional<int64_t> ef;          // HNSW: beam width
  std::optional<std::string> metric;  // default: the index's, else l2
  std::optional<DistanceRange> distance_range;
  bool use_index = true;
  bool fast_search = false;        // skip rows that the index does not cover yet
  std::optional<int> num_threads;  // for a batch or an exact scan; default: all cores
  // Measure the recall of these queries, and set the effort from that. If it is false, or any
  // effort is given above, an answer does not depend on the queries that came before.
  bool adapt = true;
  // The result for any k begins with that for each smaller k, so that it can be cut into pages.
  bool paged = false;
};

enum class Retrain { kAuto, kNever, kAlways };

struct OptimizeOptions {
  std::vector<std::string> index_names;  // empty: every index
  // How many of the newest segments to merge with the new rows; default: a policy that bounds
  // the number of segments.
  std::optional<int64_t> num_indices_to_merge;
  Retrain retrain = Retrain::kAuto;
  double drift_threshold = 1.1;  // retrain when avg_loss > baseline_loss * drift_threshold
  bool dry_run = false;          // report the plan and write nothing
};

}  // namespace pilum
