#include "table/snapshot.h"

#include <arrow/type.h>

#include <algorithm>
#include <map>

#include "base/fork_safe_lock.h"
#include "table/deletions.h"
#include "table/fragment_set.h"
#include "table/snapshot_family.h"
#include "table/versions.h"

namespace pilum {
namespace {

constexpr char kLiveRowsMemo[] = "live rows";

}  // namespace

std::string QuotedList(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += Concat(text.empty() ? "'" : ", '", name, "'");
  return text;
}

// All of it is under the family's lock.
struct Snapshot::Cache {
  using Objects = SnapshotFamily::Objects;

  // By path; the empty one holds the memos.
  std::map<std::string, std::shared_ptr<Objects>, std::less<>> files = {
      {"", std::make_shared<Objects>()}};
  std::shared_ptr<Objects> lasting;
  std::shared_ptr<const FragmentSet> fragments;
};

Snapshot::Snapshot(std::shared_ptr<Store> store, Manifest manifest, const Snapshot* relative)
    : store_(std::move(store)),
      manifest_(std::make_unique<Manifest>(std::move(manifest))),
      family_(relative != nullptr ? relative->family_ : std::make_shared<SnapshotFamily>()),
      cache_(std::make_unique<Cache>()) {
  // Arrow caches this on first use, with atomics that ThreadSanitizer cannot see.
  if (schema() != nullptr) schema()->fingerprint();
  const bool same_epoch = relative != nullptr && relative->manifest_->epoch == manifest_->epoch;
  cache_->lasting = same_epoch ? relative->cache_->lasting : std::make_shared<Cache::Objects>();
  for (FileRef& file : manifest_->DirectFiles()) cache_->files[std::move(file.path)];
  const auto lock = ForkSafeLock(family_.get());
  for (auto& [path, objects] : cache_->files) {
    if (objects == nullptr) objects = family_->ObjectsOf(path);
  }
  family_->Join(version());
}

Snapshot::~Snapshot() { family_->Leave(version()); }

int64_t Snapshot::version() const { return manifest_->version; }
const std::shared_ptr<arrow::Schema>& Snapshot::schema() const { return manifest_->schema; }
RowId Snapshot::next_row_id() const { return manifest_->next_row_id; }
const std::vector<IndexRecord>& Snapshot::indexes() const { return manifest_->indexes; }

const IndexRecord* Snapshot::FindIndex(std::string_view name) const {
  for (const IndexRecord& index : indexes()) {
    if (index.name == name) return &index;
  }
  return nullptr;
}

Result<int> Snapshot::FindColumn(std::string_view name) const {
  const int column = schema()->GetFieldIndex(std::string(name));
  if (column >= 0) return column;
  return InvalidInput("there is no column '", name, "'; the columns are ",
                      QuotedList(schema()->field_names()));
}

Result<int32_t> Snapshot::FieldId(std::string_view name) const {
  ARROW_ASSIGN_OR_RAISE(const int column, FindColumn(name));
  return manifest_->field_ids[column];
}

std::string Snapshot::ColumnName(int32_t field_id) const {
  for (int i = 0; i < schema()->num_fields(); ++i) {
    if (manifest_->field_ids[i] == field_id) return schema()->field(i)->name();
  }
  return {};
}

std::vector<std::string> Snapshot::VectorColumnNames() const {
  std::vector<std::string> names;
  for (const auto& field : schema()->fields()) {
    if (VectorTypeOf(*field->type())) names.push_back(field->name());
  }
  return names;
}

Result<RowSet> Snapshot::LiveRows() const {
  const auto load = [this]() -> Result<std::shared_ptr<const RowSet>> {
    ARROW_ASSIGN_OR_RAISE(const RowSet rows, ReadLiveRows(*this));
    return std::make_shared<RowSet>(rows);
  };
  ARROW_ASSIGN_OR_RAISE(const auto live, Memo<RowSet>(kLiveRowsMemo, load));
  return *live;
}

void Snapshot::DeriveLiveRows(const Snapshot& previous, const RowSet& deleted) const {
  const auto before = std::static_pointer_cast<const RowSet>(previous.Find({}, kLiveRowsMemo));
  if (before == nullptr || previous.manifest_->epoch != manifest_->epoch) return;
  const RowSet added = RowSet::Range(previous.next_row_id(), next_row_id());
  Keep({}, kLiveRowsMemo, std::make_shared<RowSet>(before->Union(added).Subtract(deleted)));
}

Result<RowSet> Snapshot::FragmentRows(int64_t fragment_id) const {
  ARROW_ASSIGN_OR_RAISE(const auto fragments, Fragments());
  const size_t i = fragments->FindById(fragment_id);
  if (i == fragments->size()) {
    return InvalidInput("version ", version(), " has no fragment ", fragment_id);
  }
  ARROW_ASSIGN_OR_RAISE(const RowSet live, LiveRows());
  return live.Intersect(RangeOf(fragments->record(i)));
}

Result<std::shared_ptr<const FragmentSet>> Snapshot::Fragments() const {
  {
    const auto lock = ForkSafeLock(family_.get());
    if (cache_->fragments != nullptr) return cache_->fragments;
  }
  ARROW_ASSIGN_OR_RAISE(const auto loaded,
                        FragmentSet::Load(store_, *manifest_, family_->NewestFragments().get()));
  family_->OfferFragments(loaded, manifest_->timestamp_us);
  const auto lock = ForkSafeLock(family_.get());
  if (cache_->fragments == nullptr) cache_->fragments = loaded;
  return cache_->fragments;
}

Result<std::shared_ptr<const VectorColumn>> Snapshot::OpenVectorColumn(
    std::string_view name) const {
  const auto load = [&]() -> Result<std::shared_ptr<const VectorColumn>> {
    const int column = schema()->GetFieldIndex(std::string(name));
    const auto type = column < 0 ? std::nullopt : VectorTypeOf(*schema()->field(column)->type());
    if (!type) {
      const std::string names = QuotedList(VectorColumnNames());
      return InvalidInput(
          column < 0 ? Concat("there is no column '", name, "'")
                     : Concat("column '", name, "' holds ",
                              schema()->field(column)->type()->ToString(), ", not vectors"),
          names.empty() ? "; the dataset has no vector column" : "; the vector columns are ",
          names);
    }
    ARROW_ASSIGN_OR_RAISE(auto fragments, Fragments());
    return std::make_shared<VectorColumn>(std::string(name), manifest_->field_ids[column], *type,
                                          std::move(fragments), column);
  };
  return Memo<VectorColumn>(std::string("vectors of ").append(name), load);
}

Result<std::shared_ptr<const CheckedFile>> Snapshot::OpenFile(const FileRef& file) const {
  return Cached<CheckedFile>(file, "checked file", [&] { return CheckedFile::Open(store_, file); });
}

void Snapshot::Forget(const FileRef& file, std::string_view tag) const {
  Object forgotten;  // it ends outside the lock
  const auto lock = ForkSafeLock(family_.get());
  const auto objects = cache_->files.find(file.path);
  if (objects != cache_->files.end()) forgotten.swap((*objects->second)[std::string(tag)]);
}

Snapshot::Object Snapshot::Find(std::string_view path, std::string_view tag) const {
  const auto lock = ForkSafeLock(family_.get());
  const auto objects = cache_->files.find(path);
  if (objects == cache_->files.end()) return nullptr;
  const auto object = objects->second->find(tag);
  return object == objects->second->end() ? nullptr : object->second;
}

Snapshot::Object Snapshot::Keep(std::string_view path, std::string_view tag, Object object) const {
  const auto lock = ForkSafeLock(family_.get());
  auto objects = cache_->files.find(path);
  if (objects == cache_->files.end()) {
    objects = cache_->files.emplace(path, family_->ObjectsOf(path)).first;
  }
  Object& kept = (*objects->second)[std::string(tag)];
  if (kept == nullptr) kept = std::move(object);
  return kept;
}

Snapshot::Object Snapshot::KeepLasting(std::string_view key, Object object) const {
  const auto lock = ForkSafeLock(family_.get());
  Object& kept = (*cache_->lasting)[std::string(key)];
  if (kept == nullptr) kept = std::move(object);
  return kept;
}

Status Snapshot::LoadFailure(std::string_view path, const Status& status) const {
  return path.empty() ? status : ExplainMissingFile(*store_, version(), status);
}

}  // namespace pilum
