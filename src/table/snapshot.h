// One version of a dataset.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/row_set.h"
#include "store/checked_file.h"
#include "table/index_record.h"
#include "table/vector_column.h"

namespace pilum {

class FragmentSet;
class SnapshotFamily;
struct Manifest;

inline constexpr char kRowIdColumn[] = "_rowid";

// Such as "'a', 'b'", for messages.
std::string QuotedList(const std::vector<std::string>& names);

// Immutable and thread-safe; always held by a SnapshotPtr. Making one reads no file.
class Snapshot : public std::enable_shared_from_this<Snapshot> {
 public:
  // It joins the family of `relative`, if that is not null, and so shares its caches.
  Snapshot(std::shared_ptr<Store> store, Manifest manifest, const Snapshot* relative);
  ~Snapshot();

  int64_t version() const;
  const Manifest& manifest() const { return *manifest_; }
  const std::shared_ptr<Store>& store() const { return store_; }
  const std::shared_ptr<arrow::Schema>& schema() const;
  RowId next_row_id() const;
  SnapshotFamily& family() const { return *family_; }

  const std::vector<IndexRecord>& indexes() const;
  const IndexRecord* FindIndex(std::string_view name) const;

  // The column's position in the schema; InvalidInput, listing the columns, if there is none.
  Result<int> FindColumn(std::string_view name) const;
  Result<int32_t> FieldId(std::string_view name) const;  // fails like FindColumn
  std::string ColumnName(int32_t field_id) const;
  std::vector<std::string> VectorColumnNames() const;

  Result<RowSet> LiveRows() const;  // cached
  // Spares LiveRows its reading, if the version before has read its own.
  void DeriveLiveRows(const Snapshot& previous, const RowSet& deleted) const;
  Result<RowSet> FragmentRows(int64_t fragment_id) const;  // live ones; InvalidInput if unknown
  Result<std::shared_ptr<const FragmentSet>> Fragments() const;  // cached

  // Cached. InvalidInput, listing the vector columns, for an unknown or non-vector column.
  Result<std::shared_ptr<const VectorColumn>> OpenVectorColumn(std::string_view name) const;
  Result<std::shared_ptr<const CheckedFile>> OpenFile(const FileRef& file) const;  // cached

  // An object derived from one file. It is kept for as long as one of the handle's snapshots
  // refers to that file. `load` may itself call Cached or Memo, and threads that
  // miss together may each run it. Errors are not cached.
  template <typename T>
  Result<std::shared_ptr<const T>> Cached(
      const FileRef& file, std::string_view tag,
      const std::function<Result<std::shared_ptr<const T>>()>& load) const {
    return Typed<T>(file.path, tag, load);
  }

  bool IsCached(const FileRef& file, std::string_view tag) const {
    return Find(file.path, tag) != nullptr;
  }
  // Drops such an object, which this version has no use for.
  void Forget(const FileRef& file, std::string_view tag) const;

  // Like Cached, for an object of this version alone. It must not hold the snapshot.
  template <typename T>
  Result<std::shared_ptr<const T>> Memo(
      std::string_view key, const std::function<Result<std::shared_ptr<const T>>()>& load) const {
    return Typed<T>({}, key, load);
  }

  // An object that starts empty, and that all the handle's snapshots of this epoch share. It guards
  // its own state.
  template <typename T>
  std::shared_ptr<const T> Lasting(std::string_view key) const {
    return std::static_pointer_cast<const T>(KeepLasting(key, std::make_shared<const T>()));
  }

 private:
  using Object = std::shared_ptr<const void>;
  struct Cache;

  template <typename T>
  Result<std::shared_ptr<const T>> Typed(
      std::string_view path, std::string_view tag,
      const std::function<Result<std::shared_ptr<const T>>()>& load) const {
    if (Object found = Find(path, tag)) return std::static_pointer_cast<const T>(found);
    Result<std::shared_ptr<const T>> loaded = load();
    if (!loaded.ok()) return LoadFailure(path, loaded.status());
    return std::static_pointer_cast<const T>(Keep(path, tag, *loaded));
  }

  Object Find(std::string_view path, std::string_view tag) const;
  Object Keep(std::string_view path, std::string_view tag, Object object) const;
  Object KeepLasting(std::string_view key, Object object) const;
  Status LoadFailure(std::string_view path, const Status& status) const;

  std::shared_ptr<Store> store_;
  std::unique_ptr<const Manifest> manifest_;
  std::shared_ptr<SnapshotFamily> family_;
  std::unique_ptr<Cache> cache_;
};

using SnapshotPtr = std::shared_ptr<const Snapshot>;

}  // namespace pilum
