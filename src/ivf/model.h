// What training produces, and every stage and worker of a build shares.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cluster/kmeans.h"
#include "ivf/spec.h"
#include "store/record_file.h"

namespace pilum {

void PutSpec(const IndexSpec& spec, RecordWriter& record);
Result<IndexSpec> GetSpec(const Record& record);

struct ModelParts {
  IndexSpec spec;
  // There were too few rows to train. Until there are enough, the index scans unquantized rows.
  bool provisional = false;
  Clustering clustering;
  // How many of the last centroids are outliers. Codes are taken about the mean of the others.
  size_t num_outliers = 0;
  std::vector<float> quantizer_state;
  bool dot_row_terms = true;    // as in QuantizerSpec; false if the model was stored without them
  int64_t trained_entries = 0;  // about how many there were
  double typical_loss = 0;      // a usual squared residual: the unit of fixed-point sums
  double code_error = 0;        // the quantizer's CodeError on rows that it was not trained on
};

// Immutable and thread-safe.
class Model {
 public:
  static constexpr char kRecordKind[] = "model";

  explicit Model(ModelParts parts);
  static Result<std::shared_ptr<const Model>> FromRecord(const Record& record);
  RecordWriter ToRecord() const;

  const ModelParts& parts() const { return parts_; }
  const IndexSpec& spec() const { return parts_.spec; }
  const VectorSpace& space() const { return parts_.spec.space; }
  size_t dimension() const { return space().dimension(); }
  const Matrix& centroids() const { return parts_.clustering.centroids; }
  size_t num_inner_centroids() const { return centroids().size() - parts_.num_outliers; }
  const Quantizer& quantizer() const { return *quantizer_; }
  const SubIndex& sub_index() const { return *sub_index_; }
  bool has_beam() const { return !parts_.provisional && spec().sub_index_kind->has_beam(); }

  // What must be known to read this model, or an index that was built with it.
  FeatureSet Features() const;

  // Equal for models that give every row the same partition and code, and the same graphs.
  uint64_t Fingerprint() const;

  // InvalidInput unless it was trained on a column of this type.
  Status CheckFits(const VectorType& type, std::string_view column) const;

 private:
  ModelParts parts_;
  std::unique_ptr<Quantizer> quantizer_;
  std::unique_ptr<SubIndex> sub_index_;
};

// The mean share of a row's squared residual that its code gets wrong, from 0 to 1. Squared
// residuals count as at least `least_loss`.
double CodeError(const Quantizer& quantizer, Rows rows, Rows anchors, size_t dimension,
                 double least_loss);

// The squared length above which a row is long: see PartitionTable::long_rows. It is infinite where
// length does no harm.
double LongRowLimit(const Model& model);

using ModelPtr = std::shared_ptr<const Model>;

}  // namespace pilum
