#include "base/hash.h"
#include "ivf/model.h"
#include "pilum/index.h"

namespace pilum {
namespace {

Result<IndexModel> ParseModel(std::string_view bytes, std::string source) {
  ARROW_ASSIGN_OR_RAISE(const Record record,
                        Record::Parse(bytes, Model::kRecordKind, std::move(source)));
  ARROW_ASSIGN_OR_RAISE(ModelPtr model, Model::FromRecord(record));
  return IndexModel(std::move(model));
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

}  // namespace pilum
