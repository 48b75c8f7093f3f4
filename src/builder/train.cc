#include "builder/train.h"

#include <cmath>
#include <utility>

#include "builder/training_sample.h"
#include "cluster/outliers.h"
#include "index/sample.h"

namespace pilum {
namespace {

// With no parts to train, it only finds the typical loss.
Result<QuantizerFit> TrainQuantizer(const BuildContext& context, const TrainingSample& sample,
                                    size_t count, QuantizerJob job) {
  if (job.end_part == 0) return sample.Fit(count, job);
  ProgressStage progress(context.progress(), "train quantizer", static_cast<int64_t>(job.end_part));
  job.progress = &progress;
  ARROW_ASSIGN_OR_RAISE(QuantizerFit fit, sample.Fit(count, job));
  progress.Finish();
  return fit;
}

Result<Clustering> TrainCentroids(const BuildContext& context, const TrainingSample& sample,
                                  size_t k, uint64_t seed, const TrainingStart& start) {
  if (start.keep_clustering) {
    Clustering kept = *start.clustering;
    kept.breadth = kept.Tree().BreadthFor(sample.held_out());
    return kept;
  }
  const size_t count = sample.CountOf(KMeansSampleSize(k));
  ProgressStage progress(context.progress(), "train partitions", KMeansWork(count));
  const KMeansOptions options = {
      .k = k,
      .seed = seed,
      .threads = context.threads,
      .warm_start = start.clustering && k > 1 ? &*start.clustering : nullptr,
      .held_out = sample.held_out(),
      .progress = &progress};
  ARROW_ASSIGN_OR_RAISE(Clustering clustering, sample.Cluster(count, options));
  progress.Finish();
  return clustering;
}

// Returns how many there are.
size_t MoveOutliersLast(Clustering& clustering) {
  const std::vector<bool> outliers =
      FindOutliers(clustering.centroids.rows(), clustering.centroids.dimension());
  const auto count = static_cast<size_t>(std::count(outliers.begin(), outliers.end(), true));
  if (count == 0) return 0;
  Clustering moved = {Matrix(0, clustering.centroids.dimension()), {}, clustering.breadth};
  for (const bool last : {false, true}) {
    for (size_t c = 0; c < outliers.size(); ++c) {
      if (outliers[c] != last) continue;
      moved.centroids.Append(clustering.centroids[c]);
      moved.groups.push_back(clustering.groups[c]);
    }
  }
  clustering = std::move(moved);
  return count;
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
  const TrainingNeeds needs = spec.quantizer_kind->Needs(spec.quantizer);
  const size_t residual_rows = std::max(needs.sample_rows, kMinResiduals);
  const size_t centroid_rows =
      start.keep_clustering ? 0 : KMeansSampleSize(spec.PartitionsFor(entries));
  const size_t wanted = kMaxHeldOut + std::max(residual_rows, centroid_rows);
  ProgressStage sampling(context.progress(), "sample",
                         std::min<int64_t>(entries, static_cast<int64_t>(wanted)));
  ARROW_ASSIGN_OR_RAISE(const auto sample,
                        DrawTrainingSample(context, rows, wanted, spec.seed, sampling));
  sampling.Finish();
  const auto sampled = static_cast<int64_t>(sample->size());
  const bool saw_all = sample->size() < wanted && !spec.space.type().multi;

  ModelParts parts = {.spec = spec,
                      .provisional = sampled < MinTrainingEntries(spec, start),
                      .trained_entries = saw_all ? sampled : std::max(entries, sampled)};
  const int64_t k = parts.provisional ? 1 : spec.PartitionsFor(parts.trained_entries);
  ARROW_ASSIGN_OR_RAISE(parts.clustering, TrainCentroids(context, *sample, k, spec.seed, start));
  parts.num_outliers = MoveOutliersLast(parts.clustering);
  const bool keep = start.keep_quantizer && !parts.provisional;
  const QuantizerJob job = {.spec = &spec,
                            .clustering = &parts.clustering,
                            .previous_state = start.quantizer_state,
                            .end_part = keep || parts.provisional ? 0 : needs.num_parts};
  ARROW_ASSIGN_OR_RAISE(const QuantizerFit fit,
                        TrainQuantizer(context, *sample, residual_rows, job));
  parts.typical_loss = fit.typical_loss;
  parts.quantizer_state = keep ? start.quantizer_state : fit.state;
  ARROW_ASSIGN_OR_RAISE(parts.code_error, HeldOutCodeError(parts, sample->held_out()));
  return std::make_shared<const Model>(std::move(parts));
}

}  // namespace pilum
