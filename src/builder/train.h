// The first stages of a build: sample the rows, then train centroids and the quantizer.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "builder/context.h"
#include "ivf/model.h"

namespace pilum {

// What training starts from. By default it starts cold.
struct TrainingStart {
  std::optional<Clustering> clustering;
  bool keep_clustering = false;  // else k-means starts from it
  std::vector<float> quantizer_state;
  bool keep_quantizer = false;
  bool keep_choices = false;  // those that AUTO has made

  // From the options' ivf_centroids, warm_start and pq_codebook, which `spec` has validated.
  static Result<TrainingStart> FromOptions(const IndexOptions& options, const IndexSpec& spec);

  std::vector<IndexSpec> Choices(const IndexSpec& spec, int64_t entries) const;

  // How many partitions training will aim for, at most.
  int64_t Partitions(const IndexSpec& spec, int64_t entries) const;
};

// How many entries it takes to train; with fewer, the model is provisional.
int64_t MinTrainingEntries(const IndexSpec& spec, const TrainingStart& start = {});

// `entries` is about how many the rows have. The model depends only on the arguments' values and
// the rows' vectors, not on the context's resources.
Result<ModelPtr> TrainModel(const BuildContext& context, const RowSet& rows, int64_t entries,
                            const IndexSpec& spec, const TrainingStart& start);

}  // namespace pilum
