// Trained models, uncommitted segments, and what a dataset reports about its indexes.
#pragma once

#include <arrow/result.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pilum/index_options.h"
#include "pilum/table_options.h"
#include "pilum/text.h"

namespace pilum {

class Model;
class Partitioner;
struct Segment;

// The metric, centroids and quantizer of an index. Immutable, cheap to copy and thread-safe.
class IndexModel {
 public:
  explicit IndexModel(std::shared_ptr<const Model> model) : model_(std::move(model)) {}

  static arrow::Result<IndexModel> Load(const std::string& uri, const StorageOptions& storage = {});
  arrow::Status Save(const std::string& uri, const StorageOptions& storage = {}) const;

  // The bytes of a saved model, for sending it to another process.
  static arrow::Result<IndexModel> Deserialize(std::string_view bytes);
  arrow::Result<std::string> Serialize() const;

  std::string index_type() const;
  std::string metric() const;
  int dimension() const;
  int64_t num_partitions() const;
  std::span<const float> centroids() const;  // (num_partitions, dimension)
  std::string fingerprint() const;           // equal for models that encode rows alike

  // The partition in which a build with this model would put each vector, or -1 if it would skip
  // it. `vectors` is (count, values_per_vector), row-major. Under hamming each value is a byte of
  // packed bits, 0 to 255.
  arrow::Result<std::vector<int32_t>> Assign(std::span<const float> vectors,
                                             int64_t values_per_vector,
                                             std::optional<int> num_threads = std::nullopt) const;

  const std::shared_ptr<const Model>& impl() const { return model_; }

 private:
  std::shared_ptr<const Model> model_;
  // Made by the first Assign, and shared by copies.
  std::shared_ptr<std::shared_ptr<const Partitioner>> partitioner_ =
      std::make_shared<std::shared_ptr<const Partitioner>>();
};

// The index of some fragments, whose files lie in the dataset but are not committed. It holds its
// model and the files' names, not their contents. Immutable, cheap to copy and thread-safe.
class IndexSegment {
 public:
  explicit IndexSegment(std::shared_ptr<const Segment> segment) : segment_(std::move(segment)) {}

  static arrow::Result<IndexSegment> Load(const std::string& uri,
                                          const StorageOptions& storage = {});
  arrow::Status Save(const std::string& uri, const StorageOptions& storage = {}) const;

  // The bytes of a saved segment, for sending it to another process.
  static arrow::Result<IndexSegment> Deserialize(std::string_view bytes);
  arrow::Result<std::string> Serialize() const;

  std::string name() const;  // unique; errors refer to the segment by it
  std::string column() const;
  std::span<const int64_t> fragment_ids() const;  // ascending
  int64_t num_rows() const;                       // skipped ones too
  IndexModel model() const;

  const std::shared_ptr<const Segment>& impl() const { return segment_; }

 private:
  std::shared_ptr<const Segment> segment_;
};

struct CreateIndexOptions {
  std::optional<std::string> name;  // default: <column>_idx
  bool replace = false;             // else an index of that name is an error
  IndexOptions index;
  std::optional<IndexModel> model;  // skips training; `index` is then not used
};

// For an index on any column but one of vectors.
struct ScalarIndexOptions {
  std::string index_type = "BTREE";  // or "BITMAP", "LABEL_LIST", or "INVERTED" ("FTS")
  std::optional<TextOptions> text;   // for "INVERTED"
};

struct IndexInfo {
  std::string name;
  std::string column;
  std::string index_type;  // such as "IVF_PQ"; "BTREE" for a scalar index
};

struct SegmentStats {
  int64_t num_rows = 0;
  double loss = 0;
};

// Loss is the sum of squared row-to-centroid distances, in the space that was clustered.
struct IndexStats {
  std::string name;
  std::string column;
  std::string index_type;
  std::string metric;
  // Build parameters that apply to this type, such as {"num_bits", 4}.
  std::vector<std::pair<std::string, int64_t>> parameters;
  std::optional<TextOptions> text;  // of an inverted index
  std::vector<int64_t> partition_sizes;
  int64_t num_indexed_rows = 0;
  int64_t num_unindexed_rows = 0;
  int64_t num_skipped_rows = 0;  // null, not finite, or zero under cosine
  std::vector<SegmentStats> segments;
  double baseline_loss = 0;  // per row, at the last training
  double avg_loss = 0;       // per row, now
  double loss_ratio = 1;
  int64_t size_bytes = 0;
  // A digest of the model, every row's partition and code, and any graphs. It does not depend on
  // how they are spread over files.
  std::string fingerprint;
};

struct OptimizeReport {
  std::string index_name;
  std::string action;  // "none", "append", "merge", "rebalance" or "retrain"
  std::string reason;
  double loss_ratio = 1;
  int64_t rows_rewritten = 0;
  int64_t bytes_written = 0;
  double seconds = 0;
};

}  // namespace pilum
