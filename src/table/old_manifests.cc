#include "table/old_manifests.h"

#include "base/interrupt.h"
#include "table/commit.h"
#include "table/publish.h"
#include "table/version_files.h"
#include "table/versions.h"

namespace pilum {

bool IsOlder(int64_t time_us, std::chrono::microseconds age) {
  return age.count() == 0 || NowMicroseconds() - time_us >= age.count();
}

// Times never fall from one version to the next, so this bisects.
Result<int64_t> ChooseCutoff(Store& store, int64_t previous, int64_t latest,
                             std::chrono::microseconds older_than) {
  int64_t cutoff = previous;
  for (int64_t end = latest + 1; end - cutoff > 1;) {
    const int64_t middle = cutoff + (end - cutoff) / 2;
    int64_t version = middle;
    Result<Manifest> manifest = ReadManifest(store, version);
    while (IsLost(manifest.status()) && ++version < end) manifest = ReadManifest(store, version);
    if (version < end) ARROW_RETURN_NOT_OK(manifest);
    if (version < end && IsOlder(manifest->timestamp_us, older_than)) {
      cutoff = version;
    } else {
      end = middle;
    }
  }
  return cutoff;
}

Result<OldManifests> OldManifests::List(
    Store& store, int64_t cutoff, const std::function<bool(const ListedFile&)>& is_abandoned) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<ListedFile> files, store.List(kManifestFolder));
  OldManifests old;
  for (const ListedFile& file : files) {
    const int64_t version = VersionInPath(kManifestFolder, file.path);
    if (version > 0 && version < cutoff) old.commit_ids.try_emplace(version);
  }
  ARROW_ASSIGN_OR_RAISE(const std::vector<ListedFile> claims, store.List(kClaimFolder));
  for (const ListedFile& file : claims) {
    if (ClaimedVersion(file.path) == 0) continue;
    if (is_abandoned(file)) {
      old.abandoned_claims.push_back(file.path);
    } else {
      old.claimed.insert(ClaimedVersion(file.path));
    }
  }
  return old;
}

Status OldManifests::Remove(Store& store, const std::function<bool(int64_t)>& is_held) const {
  for (const std::string& claim : abandoned_claims) ARROW_RETURN_NOT_OK(store.Delete(claim));
  for (const auto& [version, commit_id] : commit_ids) {
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    if (is_held(version)) continue;
    const std::string path = VersionedPath(kManifestFolder, version);
    if (!claimed.contains(version) && !is_held(version - 1)) {
      ARROW_RETURN_NOT_OK(store.Delete(path));
    } else if (!commit_id.empty()) {
      // Only a writer reads a stub, to learn whose commit it was. Otherwise just the name must
      // last.
      const Durability durability =
          claimed.contains(version) ? Durability::kSynced : Durability::kUnsynced;
      ARROW_ASSIGN_OR_RAISE(const std::string stub, SerializeStub({version, commit_id}));
      ARROW_RETURN_NOT_OK(store.Replace(path, stub, durability));
    }
  }
  return Status::OK();
}

}  // namespace pilum
