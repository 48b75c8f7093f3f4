#include "table/versions.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/interrupt.h"
#include "store/posix_file.h"
#include "table/snapshot_family.h"
#include "table/tags.h"
#include "table/version_files.h"

namespace pilum {
namespace {

constexpr size_t kVersionDigits = 12;
constexpr std::string_view kVersionExtension = ".arrow";

constexpr char kHintPath[] = "manifests/hint.arrow";
constexpr char kHintKind[] = "hint";
constexpr int64_t kVersionsPerHint = 32;

Result<bool> HasManifest(Store& store, int64_t version) {
  if (version <= 0 || version > int64_t{1} << 53) return false;
  return store.Exists(VersionedPath(kManifestFolder, version));
}

// 0 if it is missing or damaged, which costs only time.
int64_t ReadHint(Store& store) {
  const Result<std::string> bytes = store.ReadAll(kHintPath);
  if (!bytes.ok()) return 0;
  const Result<Record> record = Record::Parse(*bytes, kHintKind, kHintPath);
  return record.ok() ? record->GetInt("version").ValueOr(0) : 0;
}

Result<int64_t> HighestVersionIn(Store& store, const std::string& folder) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<ListedFile> files, store.List(folder));
  int64_t highest = 0;
  for (const ListedFile& file : files)
    highest = std::max(highest, VersionInPath(folder, file.path));
  return highest;
}

// Finds a manifest whose successor was missing at some moment.
Result<int64_t> SearchUpwards(Store& store, int64_t present) {
  int64_t step = 1;
  for (;; present += step, step *= 2) {
    ARROW_ASSIGN_OR_RAISE(const bool found, HasManifest(store, present + step));
    if (!found) break;
  }
  for (step /= 2; step > 0; step /= 2) {
    ARROW_ASSIGN_OR_RAISE(const bool found, HasManifest(store, present + step));
    if (found) present += step;
  }
  return present;
}

struct LatestVersion {
  int64_t version = 0;
  Result<Manifest> manifest;

  // Before clean-up removes a manifest, it removes the one before or makes it a stub. So one that
  // is whole after its successor was seen missing was the latest then.
  bool IsCertain() const { return manifest.ok() ? !IsStub(*manifest) : !IsLost(manifest.status()); }
};

Result<LatestVersion> ReadLatest(Store& store, int64_t known) {
  ARROW_ASSIGN_OR_RAISE(bool found, HasManifest(store, known));
  if (!found) {
    known = ReadHint(store);
    ARROW_ASSIGN_OR_RAISE(found, HasManifest(store, known));
  }
  LatestVersion latest;
  ARROW_ASSIGN_OR_RAISE(latest.version, found ? SearchUpwards(store, known)
                                              : HighestVersionIn(store, kManifestFolder));
  if (latest.version > 0) {
    latest.manifest = ReadManifest(store, latest.version);
    if (latest.IsCertain()) return latest;
  }
  // The search ended among removed versions. From the cut-off on there are no gaps.
  do {
    ARROW_ASSIGN_OR_RAISE(const int64_t cutoff, HighestVersionIn(store, kCutoffFolder));
    if (cutoff <= latest.version) break;
    ARROW_ASSIGN_OR_RAISE(latest.version, SearchUpwards(store, cutoff));
    latest.manifest = ReadManifest(store, latest.version);
  } while (!latest.IsCertain());
  return latest;
}

Status DamagedLatest(Store& store, int64_t version, const Status& damage) {
  ARROW_ASSIGN_OR_RAISE(const Manifest good, LastGoodManifest(store, version));
  if (IsStub(good)) {
    ARROW_ASSIGN_OR_RAISE(TaggedVersions tagged, ReadTaggedVersions(store));
    tagged.certain.erase(version);
    if (tagged.certain.empty())
      return Corrupt(damage.message(), ", and no earlier version is left");
    return Corrupt(damage.message(), ". Only tagged versions are left: to go on from the last, ",
                   "open the dataset with version=", *tagged.certain.rbegin(),
                   " and call copy_to()");
  }
  return Corrupt(damage.message(), ". The last good version is ", good.version,
                 ": to go on from it, open the dataset with version=", good.version,
                 " and call restore()");
}

}  // namespace

std::string VersionedPath(std::string_view folder, int64_t version, std::string_view suffix) {
  std::string digits = std::to_string(version);
  digits.insert(0, kVersionDigits - std::min(kVersionDigits, digits.size()), '0');
  return std::string(folder).append("/").append(digits).append(suffix).append(kVersionExtension);
}

int64_t VersionInPath(std::string_view folder, std::string_view path, size_t suffix_size) {
  const size_t tail = suffix_size + kVersionExtension.size();
  if (path.size() < folder.size() + 1 + kVersionDigits + tail) return 0;
  int64_t version = 0;
  std::from_chars(path.data() + folder.size() + 1, path.data() + path.size(), version);
  const std::string_view suffix = path.substr(path.size() - tail, suffix_size);
  return version > 0 && path == VersionedPath(folder, version, suffix) ? version : 0;
}

RecordWriter VersionRecord(std::string kind, int64_t version) {
  RecordWriter record(std::move(kind));
  record.PutInt("version", version);
  return record;
}

Status CreateMarker(Store& store, const std::string& path, const RecordWriter& record) {
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, record.Serialize());
  const Status status = store.CreateIfAbsent(path, bytes).status();
  return IsOutOfSpace(status) ? store.CreateIfAbsent(path, "").status() : status;
}

Status NoDataset(const Store& store) { return NotFound("no dataset at '", store.uri(), "'"); }

Status RemovedByCleanUp(const Store& store, int64_t version) {
  return NotFound("version ", version, " of '", store.uri(), "' was removed by clean-up");
}

Result<int64_t> FindLatestVersion(Store& store, int64_t known) {
  ARROW_ASSIGN_OR_RAISE(const LatestVersion latest, ReadLatest(store, known));
  if (latest.version > 0 && !IsLost(latest.manifest.status())) {
    ARROW_RETURN_NOT_OK(latest.manifest);
  }
  return latest.version;
}

void NoteLatestVersion(Store& store, int64_t version) {
  // A folder takes a block, which a clean-up on a full disk could not get.
  static_cast<void>(store.ReserveFolder(kCutoffFolder));
  if (version % kVersionsPerHint != 0) return;
  const Result<std::string> bytes = VersionRecord(kHintKind, version).Serialize();
  if (bytes.ok()) static_cast<void>(store.Replace(kHintPath, *bytes, Durability::kUnsynced));
}

Result<Manifest> ReadManifest(Store& store, int64_t version) {
  const std::string path = VersionedPath(kManifestFolder, version);
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, store.ReadAll(path));
  ARROW_ASSIGN_OR_RAISE(Manifest manifest, ParseManifest(bytes, store.Describe(path)));
  if (manifest.version != version) {
    return Corrupt("'", store.Describe(path), "' is the manifest of version ", manifest.version);
  }
  return manifest;
}

Result<Manifest> LastGoodManifest(Store& store, int64_t version) {
  ARROW_ASSIGN_OR_RAISE(const int64_t cutoff, ReadCutoff(store));
  while (--version >= cutoff) {
    Result<Manifest> manifest = ReadManifest(store, version);
    if (KindOf(manifest.status()) == ErrorKind::kNotFound) break;
    if (KindOf(manifest.status()) != ErrorKind::kCorrupt) return manifest;
  }
  return Manifest{};
}

Result<int64_t> ReadCutoff(Store& store) {
  ARROW_ASSIGN_OR_RAISE(const int64_t cutoff, HighestVersionIn(store, kCutoffFolder));
  return std::max<int64_t>(cutoff, 1);
}

Status CheckNotCleanedUp(Store& store, int64_t version) {
  ARROW_ASSIGN_OR_RAISE(const int64_t cutoff, ReadCutoff(store));
  if (version >= cutoff) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const TaggedVersions tagged, ReadTaggedVersions(store));
  if (tagged.all.contains(version)) return Status::OK();
  return NotFound(RemovedByCleanUp(store, version).message(), "; the oldest ",
                  tagged.all.empty() ? "" : "that needs no tag ", "is now version ", cutoff);
}

Status ExplainMissingFile(Store& store, int64_t version, const Status& status) {
  if (KindOf(status) != ErrorKind::kNotFound || version == 0) return status;
  const Status kept = CheckNotCleanedUp(store, version);
  if (KindOf(kept) == ErrorKind::kNotFound) {
    return NotFound(kept.message(), ". To read on, check out the latest version");
  }
  ARROW_RETURN_NOT_OK(kept);
  return Corrupt("a file of version ", version, " is missing: ", status.message());
}

Result<SnapshotPtr> OpenLatest(const std::shared_ptr<Store>& store, const SnapshotPtr& relative) {
  for (int64_t tried = 0;;) {
    ARROW_ASSIGN_OR_RAISE(LatestVersion latest,
                          ReadLatest(*store, relative ? relative->version() : 0));
    auto& [version, manifest] = latest;
    if (version == 0 && relative && relative->version() == 0) return relative;
    if (version == 0) return NoDataset(*store);
    if (KindOf(manifest.status()) == ErrorKind::kCorrupt) {
      return DamagedLatest(*store, version, manifest.status());
    }
    if (!latest.IsCertain()) {
      const int64_t missing = manifest.ok() ? version + 1 : version;
      return Corrupt("'", store->Describe(VersionedPath(kManifestFolder, missing)),
                     "' is missing, and the versions before it were removed by clean-up");
    }
    ARROW_RETURN_NOT_OK(manifest);
    if (relative && relative->manifest().commit_id == manifest->commit_id) return relative;
    SnapshotPtr opened = std::make_shared<Snapshot>(store, std::move(*manifest), relative.get());
    if (!opened->family().IsTooLate(version) || std::exchange(tried, version) == version) {
      return opened;
    }
  }
}

Result<SnapshotPtr> OpenVersion(const std::shared_ptr<Store>& store, int64_t version,
                                const SnapshotPtr& relative) {
  ARROW_ASSIGN_OR_RAISE(const bool found, HasManifest(*store, version));
  if (!found) {
    ARROW_ASSIGN_OR_RAISE(const int64_t latest, FindLatestVersion(*store, 0));
    if (latest == 0) return NoDataset(*store);
    if (version > 0) ARROW_RETURN_NOT_OK(CheckNotCleanedUp(*store, version));
    return NotFound("'", store->uri(), "' has no version ", version, "; the latest is ", latest);
  }
  Result<Manifest> manifest = ReadManifest(*store, version);
  ARROW_RETURN_NOT_OK(CheckNotCleanedUp(*store, version));
  ARROW_RETURN_NOT_OK(manifest);
  if (IsStub(*manifest)) return RemovedByCleanUp(*store, version);
  return std::make_shared<Snapshot>(store, std::move(*manifest), relative.get());
}

Result<std::vector<VersionInfo>> ListVersions(Store& store, int64_t known) {
  ARROW_ASSIGN_OR_RAISE(const int64_t cutoff, ReadCutoff(store));
  ARROW_ASSIGN_OR_RAISE(const int64_t latest, FindLatestVersion(store, known));
  ARROW_ASSIGN_OR_RAISE(const TaggedVersions tagged, ReadTaggedVersions(store));
  std::vector<int64_t> numbers(tagged.all.begin(), tagged.all.lower_bound(cutoff));
  for (int64_t version = cutoff; version <= latest; ++version) numbers.push_back(version);
  std::vector<VersionInfo> versions;
  for (const int64_t version : numbers) {
    ARROW_RETURN_NOT_OK(CheckInterrupt());
    const Result<Manifest> manifest = ReadManifest(store, version);
    if (IsLost(manifest.status())) continue;
    ARROW_RETURN_NOT_OK(manifest);
    if (IsStub(*manifest)) continue;
    const std::chrono::system_clock::time_point time(
        std::chrono::microseconds{manifest->timestamp_us});
    versions.push_back({version, time, manifest->operation});
  }
  return versions;
}

}  // namespace pilum
