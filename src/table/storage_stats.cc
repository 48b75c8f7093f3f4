#include "table/storage_stats.h"

#include "table/cleanup.h"
#include "table/tags.h"
#include "table/version_files.h"
#include "table/versions.h"

namespace pilum {

Result<StorageStats> MeasureStorage(const Snapshot& version) {
  Store& store = *version.store();
  VersionFiles used;
  ARROW_RETURN_NOT_OK(
      ExplainMissingFile(store, version.version(), used.Add(version.store(), version.manifest())));
  StorageStats stats;
  for (const auto& [path, file] : used.by_path()) {
    (path.starts_with(kIndexFolder) ? stats.index_bytes : stats.data_bytes) += file.size;
  }
  ARROW_ASSIGN_OR_RAISE(const std::vector<ListedFile> own, ListOwnFiles(store));
  for (const ListedFile& file : own) {
    if (!used.by_path().contains(file.path)) stats.old_bytes += file.size;
  }
  stats.num_files = std::ssize(own);

  ARROW_ASSIGN_OR_RAISE(const int64_t cutoff, ReadCutoff(store));
  ARROW_ASSIGN_OR_RAISE(const TaggedVersions tagged, ReadTaggedVersions(store));
  ARROW_ASSIGN_OR_RAISE(const std::vector<ListedFile> manifests, store.List(kManifestFolder));
  for (const ListedFile& file : manifests) {
    const int64_t number = VersionInPath(kManifestFolder, file.path);
    if (number == 0) continue;
    ++stats.num_files;
    if (number >= cutoff || tagged.all.contains(number)) ++stats.num_versions;
    (number == version.version() ? stats.data_bytes : stats.old_bytes) += file.size;
  }
  return stats;
}

}  // namespace pilum
