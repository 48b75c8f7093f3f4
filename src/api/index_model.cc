// IndexModel, and the method of Dataset that gives the model of an index.
#include "api/handle.h"
#include "base/fork_safe_lock.h"
#include "base/hash.h"
#include "base/parallel.h"
#include "builder/assign.h"
#include "ivf/model.h"
#include "ivf/vector_index.h"
#include "pilum/dataset.h"
#include "pilum/index.h"
#include "repair/current_model.h"
#include "table/index_life.h"

namespace pilum {
namespace {

Result<IndexModel> ParseModel(std::string_view bytes, std::string source) {
  ARROW_ASSIGN_OR_RAISE(const Record record,
                        Record::Parse(bytes, Model::kRecordKind, std::move(source)));
  ARROW_ASSIGN_OR_RAISE(ModelPtr model, Model::FromRecord(record));
  return IndexModel(std::move(model));
}

// Threads that come at once may each make one. All are alike.
std::shared_ptr<const Partitioner> KeptPartitioner(const ModelPtr& model,
                                                   std::shared_ptr<const Partitioner>& kept) {
  if (const auto lock = ForkSafeLock(&kept); kept != nullptr) return kept;
  std::shared_ptr<const Partitioner> made = PartitionTable::Empty(model).MakePartitioner();
  if (const auto lock = ForkSafeLock(&kept); kept == nullptr) kept = made;
  return made;
}

}  // namespace

Result<IndexModel> IndexModel::Load(const std::string& uri, const StorageOptions& storage) {
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, LoadFile(uri, storage));
  return ParseModel(bytes, uri);
}

Status IndexModel::Save(const std::string& uri, const StorageOptions& storage) const {
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, Serialize());
  return SaveFile(uri, storage, bytes);
}

Result<IndexModel> IndexModel::Deserialize(std::string_view bytes) {
  return ParseModel(bytes, "the serialized model");
}

Result<std::string> IndexModel::Serialize() const { return model_->ToRecord().Serialize(); }

std::string IndexModel::index_type() const { return model_->spec().index_type(); }
std::string IndexModel::metric() const { return MetricName(model_->space().metric()); }
int IndexModel::dimension() const { return static_cast<int>(model_->dimension()); }
int64_t IndexModel::num_partitions() const { return std::ssize(model_->centroids()); }
std::span<const float> IndexModel::centroids() const { return model_->centroids().values(); }
std::string IndexModel::fingerprint() const { return HexDigest(model_->Fingerprint()); }

Result<std::vector<int32_t>> IndexModel::Assign(std::span<const float> vectors,
                                                int64_t values_per_vector,
                                                std::optional<int> num_threads) const {
  ARROW_ASSIGN_OR_RAISE(const int threads, ResolveThreads(num_threads));
  return AssignVectors(*model_, *KeptPartitioner(model_, *partitioner_), vectors, values_per_vector,
                       threads);
}

Result<IndexModel> Dataset::GetIndexModel(const std::string& name) const {
  const SnapshotPtr snapshot = handle_->snapshot();
  ARROW_ASSIGN_OR_RAISE(const IndexRecord* record, RequireIndex(*snapshot, name));
  ARROW_RETURN_NOT_OK(SourceOf(*snapshot, *record));
  ARROW_ASSIGN_OR_RAISE(const VectorIndexPtr index, VectorIndex::Open(*snapshot, *record));
  return IndexModel(CurrentModel(index->table()));
}

}  // namespace pilum
