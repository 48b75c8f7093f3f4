// The methods of Dataset that build and describe vector indexes, and search.
#include "api/handle.h"
#include "builder/build.h"
#include "builder/calibrate_queries.h"
#include "ivf/vector_index.h"
#include "pilum/dataset.h"
#include "scalar/scalar_index.h"
#include "search/recall.h"

namespace pilum {

Status Dataset::CreateIndex(const std::string& column, const CreateIndexOptions& options,
                            const Resources& resources) {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr latest, handle_->Latest());
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr committed,
                        pilum::CreateIndex(latest, column, options, resources));
  handle_->Advance(std::move(committed));
  return Status::OK();
}

Result<IndexModel> Dataset::TrainIndexModel(const std::string& column, const IndexOptions& options,
                                            const Resources& resources) const {
  ARROW_ASSIGN_OR_RAISE(ModelPtr model,
                        pilum::TrainIndexModel(handle_->snapshot(), column, options, resources));
  return IndexModel(std::move(model));
}

Status Dataset::PrewarmIndex(const std::string& name) const {
  const SnapshotPtr snapshot = handle_->snapshot();
  ARROW_ASSIGN_OR_RAISE(const IndexRecord* record, RequireIndex(*snapshot, name));
  if (record->kind == IndexKind::kScalar) return PrewarmScalarIndex(*snapshot, *record);
  ARROW_ASSIGN_OR_RAISE(const VectorIndexPtr index, VectorIndex::Open(*snapshot, *record));
  return index->Prewarm();
}

Result<IndexStats> Dataset::GetIndexStats(const std::string& name) const {
  const SnapshotPtr snapshot = handle_->snapshot();
  ARROW_ASSIGN_OR_RAISE(const IndexRecord* record, RequireIndex(*snapshot, name));
  return record->kind == IndexKind::kScalar ? ScalarIndexStats(*snapshot, *record)
                                            : VectorIndexStats(*snapshot, *record);
}

Result<Searcher> Dataset::MakeSearcher(const SearchOptions& options, const Filter& filter) const {
  ARROW_ASSIGN_OR_RAISE(
      auto plan, SearchPlan::Make(handle_->snapshot(), options, filter, {handle_->gauges()}));
  return Searcher(std::move(plan));
}

Result<double> Dataset::EstimateRecall(const std::string& name, const SearchOptions& options,
                                       const std::optional<Queries>& queries) const {
  const SnapshotPtr snapshot = handle_->snapshot();
  ARROW_ASSIGN_OR_RAISE(const IndexRecord* record, RequireIndex(*snapshot, name));
  return MeasureRecall(snapshot, *record, options, queries);
}

Status Dataset::CalibrateIndex(const std::string& name, const Queries& queries,
                               const Filter& filter) {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr latest, handle_->Latest());
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr committed, CalibrateOnQueries(latest, name, queries, filter));
  handle_->Advance(std::move(committed));
  return Status::OK();
}

Result<SearchStats> Dataset::GetSearchStats(const std::string& name) const {
  const SnapshotPtr snapshot = handle_->snapshot();
  ARROW_ASSIGN_OR_RAISE(const IndexRecord* record, RequireIndex(*snapshot, name));
  ARROW_RETURN_NOT_OK(SourceOf(*snapshot, *record));
  return handle_->gauges().TallyOf(name)->Stats();
}

}  // namespace pilum
