#include "build/train.h"

#include <cmath>
#include <utility>

#include "base/parallel.h"
#include "index/sample.h"

namespace pilum {
namespace {

// Sampled rows with their nearest centroids.
struct Residuals {
  std::vector<const float*> rows;
  std::vector<const float*> anchors;
  double typical_loss = 0;
};

// Leaves out wild rows, a single one of which would stretch a quantizer's range beyond use.
Result<Residuals> FindResiduals(Rows rows, const Clustering& clustering, int threads) {
  constexpr float kWildLoss = 1e4F;  // times the typical one
  const size_t dimension = clustering.centroids.dimension();
  const CentroidTree tree(clustering.centroids.rows(), clustering.groups, dimension);
  ARROW_ASSIGN_OR_RAISE(const std::vector<int32_t> labels, tree.AssignAll(rows, threads));
  std::vector<float> losses(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    losses[i] = kernels().l2(rows[i], clustering.centroids[labels[i]], dimension);
  }
  std::vector<float> positive = losses;
  std::erase(positive, 0.0F);
  Residuals residuals;
  if (positive.empty()) {
    const float* centroid = clustering.centroids[0];
    const float squared_norm = kernels().dot(centroid, centroid, dimension);
    residuals.typical_loss = squared_norm > 0 ? squared_norm : 1;
  } else {
    float* high = positive.data() + positive.size() * 9 / 10;
    std::nth_element(positive.data(), high, positive.data() + positive.size());
    residuals.typical_loss = *high;
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    if (losses[i] > kWildLoss * residuals.typical_loss) continue;
    residuals.rows.push_back(rows[i]);
    residuals.anchors.push_back(clustering.centroids[labels[i]]);
  }
  return residuals;
}

Result<std::vector<float>> TrainQuantizer(const BuildContext& context, const IndexSpec& spec,
                                          const TrainingSet& set) {
  std::vector<std::vector<float>> parts(spec.quantizer_kind->Needs(spec.quantizer).num_parts);
  if (parts.empty()) return std::vector<float>();
  ProgressStage progress(context.progress(), "train quantizer", std::ssize(parts));
  ARROW_RETURN_NOT_OK(ParallelFor(context.threads, std::ssize(parts), [&](int64_t part) {
    parts[part] = spec.quantizer_kind->TrainPart(spec.quantizer, part, set);
    progress.Advance(1);
    return Status::OK();
  }));
  progress.Finish();
  std::vector<float> state;
  for (const std::vector<float>& part : parts) state.insert(state.end(), part.begin(), part.end());
  return state;
}

Result<Clustering> TrainCentroids(const BuildContext& context, Rows rows, size_t k, uint64_t seed,
                                  const TrainingStart& start) {
  if (start.keep_clustering) return *start.clustering;
  rows = rows.first(std::min(rows.size(), KMeansSampleSize(k)));
  ProgressStage progress(context.progress(), "train partitions", KMeansWork(rows.size()));
  const KMeansOptions options = {
      .k = k,
      .seed = seed,
      .threads = context.threads,
      .warm_start = start.clustering && k > 1 ? &*start.clustering : nullptr,
      .progress = &progress};
  ARROW_ASSIGN_OR_RAISE(Clustering clustering,
                        KMeans(rows, context.source.space().dimension(), options));
  progress.Finish();
  return clustering;
}

// The yardstick by which maintenance tells that the quantizer has gone stale.
Result<double> HeldOutCodeError(const ModelParts& parts, Rows held_out) {
  if (parts.quantizer_state.empty()) return 0.0;
  ARROW_ASSIGN_OR_RAISE(const Residuals residuals, FindResiduals(held_out, parts.clustering, 1));
  const Model model(parts);
  return CodeError(model.quantizer(), residuals.rows, residuals.anchors, model.dimension(), 0);
}

}  // namespace

Result<TrainingStart> TrainingStart::FromOptions(const IndexOptions& options,
                                                 const IndexSpec& spec) {
  TrainingStart start = {.quantizer_state = options.pq_codebook,
                         .keep_quantizer = !options.pq_codebook.empty()};
  if (options.ivf_centroids.empty()) return start;
  Matrix centroids(options.ivf_centroids, spec.space.dimension());
  ARROW_ASSIGN_OR_RAISE(start.clustering, GroupCentroids(std::move(centroids), spec.seed, 1));
  start.keep_clustering = !options.warm_start;
  return start;
}

int64_t TrainingStart::Partitions(const IndexSpec& spec, int64_t entries) const {
  return keep_clustering ? std::ssize(clustering->centroids) : spec.PartitionsFor(entries);
}

int64_t MinTrainingEntries(const IndexSpec& spec, const TrainingStart& start) {
  const auto for_quantizer = static_cast<int64_t>(
      start.keep_quantizer ? 0 : spec.quantizer_kind->Needs(spec.quantizer).min_rows);
  return std::max<int64_t>(for_quantizer, start.keep_clustering ? 0 : 1);
}

Result<ModelPtr> TrainModel(const BuildContext& context, const RowSet& rows, int64_t entries,
                            const IndexSpec& spec, const TrainingStart& start) {
  constexpr size_t kMinResiduals = 4096;
  const size_t residual_rows =
      std::max(spec.quantizer_kind->Needs(spec.quantizer).sample_rows, kMinResiduals);
  const size_t centroid_rows =
      start.keep_clustering ? 0 : KMeansSampleSize(spec.PartitionsFor(entries));
  const size_t wanted = kMaxHeldOut + std::max(residual_rows, centroid_rows);
  ProgressStage sampling(context.progress(), "sample",
                         std::min<int64_t>(entries, static_cast<int64_t>(wanted)));
  ARROW_ASSIGN_OR_RAISE(const Sample sample,
                        DrawSample(context.source, rows,
                                   {.size = wanted,
                                    .seed = spec.seed,
                                    .threads = context.threads,
                                    .memory_bytes = context.spare_bytes * 3 / 4,
                                    .scratch_dir = context.resources.scratch_dir,
                                    .progress = &sampling}));
  sampling.Finish();
  const int64_t sampled = std::ssize(sample.ids);
  const bool saw_all = sample.ids.size() < wanted && !spec.space.type().multi;
  const Rows training = Rows(sample.vectors).subspan(HeldOut(sample.ids.size()));

  ModelParts parts = {.spec = spec,
                      .provisional = sampled < MinTrainingEntries(spec, start),
                      .trained_entries = saw_all ? sampled : std::max(entries, sampled)};
  const int64_t k = parts.provisional ? 1 : spec.PartitionsFor(parts.trained_entries);
  ARROW_ASSIGN_OR_RAISE(parts.clustering, TrainCentroids(context, training, k, spec.seed, start));
  ARROW_ASSIGN_OR_RAISE(const Residuals residuals,
                        FindResiduals(training.first(std::min(training.size(), residual_rows)),
                                      parts.clustering, context.threads));
  parts.typical_loss = residuals.typical_loss;
  if (start.keep_quantizer && !parts.provisional) {
    parts.quantizer_state = start.quantizer_state;
  } else if (!parts.provisional) {
    ARROW_ASSIGN_OR_RAISE(
        parts.quantizer_state,
        TrainQuantizer(context, spec, {residuals.rows, residuals.anchors, start.quantizer_state}));
  }
  ARROW_ASSIGN_OR_RAISE(
      parts.code_error,
      HeldOutCodeError(parts, Rows(sample.vectors).first(HeldOut(sample.ids.size()))));
  return std::make_shared<const Model>(std::move(parts));
}

}  // namespace pilum
