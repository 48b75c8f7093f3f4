#include "repair/scrub.h"

#include <utility>

namespace pilum {
namespace {

// An average of this many rows that are still there gives no other row away.
constexpr int64_t kSafeCrowd = 4;

// Its changes may all be arrivals, so only the rest is sure to have placed the centroid.
bool IsCentroidSafe(const PartitionHealth& health) {
  return health.size - health.changes >= kSafeCrowd;
}

bool IsQuantizerSafe(const Model& model) {
  const size_t codewords = model.parts().quantizer_state.size() / model.dimension();
  return model.parts().trained_entries > kSafeCrowd * static_cast<int64_t>(codewords);
}

std::vector<float> MeanOfPartition(const Survey& survey, size_t p) {
  const Partition& partition = survey.table.partitions[p];
  const Moments added = survey.mapped.moments.Get(p);
  std::vector<float> mean(survey.table.model->dimension());
  for (size_t j = 0; j < mean.size(); ++j) {
    double sum = added.sum.get()[j];
    for (const Run& run : partition.runs) sum += run.moments.sum.get()[j];
    mean[j] = static_cast<float>(partition.centroid.values.get()[j] +
                                 sum / static_cast<double>(survey.partitions[p].size));
  }
  return mean;
}

}  // namespace

std::optional<TrainingStart> ModelWithoutDeletedRows(const Survey& survey) {
  const PartitionTable& table = survey.table;
  const Model& model = *table.model;
  if (table.retired.empty()) return std::nullopt;
  if (survey.size < MinTrainingEntries(model.spec())) return TrainingStart();

  TrainingStart start = {.clustering = Clustering{.centroids = Matrix(0, model.dimension())},
                         .keep_clustering = true,
                         .quantizer_state = model.parts().quantizer_state,
                         .keep_quantizer = !model.parts().provisional && IsQuantizerSafe(model),
                         .keep_choices = true};
  if (!start.keep_quantizer) start.quantizer_state.clear();
  // The model's file also holds the centroids that have since been moved or dropped.
  bool safe = start.keep_quantizer && table.next_point == std::ssize(table.partitions);
  for (size_t p = 0; p < table.partitions.size(); ++p) {
    const Point& centroid = table.partitions[p].centroid;
    if (IsCentroidSafe(survey.partitions[p])) {
      start.clustering->centroids.Append(centroid.values.get());
    } else {
      safe = false;
      if (survey.partitions[p].size == 0) continue;
      start.clustering->centroids.Append(MeanOfPartition(survey, p).data());
    }
    start.clustering->groups.push_back(centroid.group);
  }
  if (safe) return std::nullopt;
  return start;
}

}  // namespace pilum
